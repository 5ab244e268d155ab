"""Energy is worked out from the time whenever it is read, so it needs no timer."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from twinstep.core.clock import US_PER_S
from twinstep.core.state import BuiltInState
from twinstep.economy.fields import Amount, Described, Renamable, Text

MAX_ENERGIES = 50
_MAX_INTERVAL_S = 366 * 24 * 3600

REFILL = "refill"
"""Marks a change in the ledger that time made, and no step."""
CLOCK_MOVED = "clock_moved_us"
"""How far a change moved `since_us`. By these the audit proves that no interval paid twice."""


class Energy(Renamable, Described):
    name: Text = ""
    max: Amount
    """A new player has this much, and refilling stops here."""
    refill_every_s: Annotated[int, Field(strict=True, ge=1, le=_MAX_INTERVAL_S)]
    refill_amount: Amount = 1
    """How much each interval adds."""
    cap: Amount | None = None
    """How far past `max` a grant may go. The rest waits in the inbox."""

    @model_validator(mode="after")
    def _cap_is_no_lower(self) -> Self:
        if self.cap and self.cap < self.max:
            raise ValueError(f"its cap of {self.cap} is below its max of {self.max}")
        return self

    @property
    def interval_us(self) -> int:
        return self.refill_every_s * US_PER_S

    def intervals_for(self, amount: int) -> int:
        return -(-amount // self.refill_amount)


class Gauge(BuiltInState):
    """One energy, as of its last change. A player who has no row is full."""

    kind = "energy"
    named_after = "energies"
    amount: int = 0
    since_us: int = 0
    """When the interval that is under way began. It never goes back, whatever runs late."""

    @property
    def balance(self) -> int:
        return self.amount

    def at(self, now_us: int, energy: Energy) -> "Gauge":
        if not self.since_us:
            return Gauge(amount=energy.max, since_us=now_us)
        intervals = max(0, now_us - self.since_us) // energy.interval_us
        amount = self.amount + intervals * energy.refill_amount
        if amount >= energy.max:  # Time spent full earns nothing.
            return Gauge(amount=max(self.amount, energy.max), since_us=max(self.since_us, now_us))
        return Gauge(amount=amount, since_us=self.since_us + intervals * energy.interval_us)
