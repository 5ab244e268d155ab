"""What the load generator is asked to do, and what it saw. Both environments import this.

Every `_at_s` is `time.monotonic()`, which all processes of one machine share.
"""

import math
from collections.abc import Iterator
from random import Random
from typing import NamedTuple, Self

from pydantic import BaseModel, Field

PRICE = 3000
"""Of a ten-pull in shop.yaml, in gems."""
_PLAYERS = 24


class Habits(BaseModel):
    """What a target's players did before the load, and what they know of its shop's rules."""

    prizes: list[str] = []
    owned_share: float = 0
    """Each player starts with one of so many of the prizes."""
    earlier_purchases: int = 1
    """The nth player has made n of them, modulo this."""
    duplicates: dict[str, tuple[str, int]] = {}
    """The item and count that each copy of a prize after the first turns into."""
    with_each_purchase: dict[str, int] = {}


class Target(BaseModel):
    name: str
    url: str
    events_url: str | None = None
    """The WebSocket that each player holds open. Without one, a 202 is followed by polling."""
    product: str = "pull_10"
    currency: str = "gem"
    price: int = Field(PRICE, ge=0)
    players: int = Field(_PLAYERS, ge=1)
    player_prefix: str = "player"
    habits: Habits = Habits()
    remote: bool = False
    """Whether other services keep the wallet and the inventory, so the API cannot show them."""


class Stage(BaseModel):
    rate_per_s: float = Field(gt=0)
    """Of all targets together."""
    purchases: int = Field(ge=1)
    """For each target."""
    warm_up: bool = False


class Arrival(NamedTuple):
    after_s: float
    stage: int
    target: int


class Plan(BaseModel):
    targets: list[Target]
    stages: list[Stage]
    turn: int = 1
    """How many purchases in a row a target gets in each round."""
    quiet_s: float = 1.5
    """The pause before and after the load, which keeps it apart from set-up's late copies."""
    watch: dict[str, int] = {}
    """The processes whose CPU time and memory to record, by name."""

    @classmethod
    def steady(
        cls, targets: list[Target], rate_per_s: float, purchases: float, turn: int = 1
    ) -> Self:
        """A warm-up, and then that many purchases for each target."""
        warm_up = Stage(rate_per_s=rate_per_s, purchases=_PLAYERS, warm_up=True)
        timed = Stage(rate_per_s=rate_per_s, purchases=math.ceil(purchases))
        return cls(targets=targets, stages=[warm_up, timed], turn=turn)

    def duration_s(self, stage: Stage) -> float:
        return stage.purchases * len(self.targets) / stage.rate_per_s

    def arrivals(self) -> Iterator[Arrival]:
        """The whole timetable, which no answer can change.

        Each purchase falls at random within a slot of its own. On an exact beat, every late copy
        would either always meet a later purchase or never meet one.
        """
        random, began_s = Random(0), 0.0
        for index, stage in enumerate(self.stages):
            for slot, target in enumerate(self._rounds(stage.purchases, random)):
                yield Arrival(began_s + (slot + random.random()) / stage.rate_per_s, index, target)
            began_s += self.duration_s(stage)

    def _rounds(self, purchases: int, random: Random) -> Iterator[int]:
        for done in range(0, purchases, self.turn):
            for target in random.sample(range(len(self.targets)), len(self.targets)):
                yield from [target] * min(self.turn, purchases - done)


class Sample(BaseModel):
    """One purchase. Its times count from when it was due, however late it was sent."""

    target: str
    stage: int
    due_at_s: float
    sent_ms: float
    prizes_ms: float | None = None
    completed_ms: float | None = None
    error: str | None = None
    player: str = ""
    transaction: str = ""


class Usage(BaseModel):
    machine_busy: float
    """The share of all cores that was in use, by anything at all."""
    cores: dict[str, float]
    memory_mb: dict[str, list[float]]
    """Resident memory, once a second."""


class Observed(BaseModel):
    began_at_s: float
    ended_at_s: float
    """After the last answer and the quiet that follows it."""
    samples: list[Sample]
    usage: Usage
    cpu_s: dict[str, float] = {}
    """Of each watched process, until `ended_at_s`, so that the last late copies count."""
    discrepancies: list[str]
    """Where a wallet or an inventory differs from what its player was told."""
    remote_tallies: dict[str, dict[str, int]] = {}
    """What each player of a remote target was told that they gained or lost."""
