"""The shop as one player sees it: what each product costs now, and how many are left."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from twinstep.core.rows import Key, Row
from twinstep.core.steps import Refused
from twinstep.economy.limits.model import Tally
from twinstep.economy.limits.steps import CountLimit, Period
from twinstep.economy.lottery.boxes import BoxContents, ResetBox
from twinstep.economy.lottery.draws import Draw
from twinstep.economy.offers import Offer
from twinstep.economy.step_up.model import StepUpProgress
from twinstep.shop.rules import Rulebook


@dataclass(frozen=True, slots=True)
class Allowance:
    """One thing that bounds how often a product can be bought."""

    left: int
    code: str
    resets_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Listing:
    offer: Offer
    stage: int | None
    allowance: Allowance | None
    """The tightest one."""
    closed: Refused | None

    @property
    def code(self) -> str | None:
        """What a purchase would be refused with, however rich the player is."""
        if self.closed:
            return self.closed.code
        return self.allowance.code if self.allowance and not self.allowance.left else None


@dataclass(frozen=True, slots=True)
class Shop:
    rules: Rulebook
    player: str
    now: datetime

    def reads(self, product: str) -> Iterator[Key]:
        own, stages = self.rules.offers(product)
        if stages:
            yield StepUpProgress.key(self.player, product)
        for offer in (own, *stages):
            for step in (*offer.consume, *offer.acquire):
                if isinstance(step, CountLimit):
                    yield Tally.key(self.player, self._period(step).row)
                elif isinstance(step, Draw | ResetBox) and self._is_box(step):
                    yield BoxContents.key(self.player, step.lottery)

    def listing(self, product: str, rows: Mapping[Key, Row]) -> Listing:
        found = self.rules.catalog.products[product]
        offer, stages = self.rules.offers(product)
        stage, allowances = None, []
        if found.step_up:
            progress = StepUpProgress.of(rows.get(StepUpProgress.key(self.player, product)))
            stage = found.step_up.stage_of(progress.upcoming(1)[0])
            offer += stages[-1 if stage is None else stage]
            if found.step_up.after_last == "stop":
                left = sum(purchase < len(stages) for purchase in progress.upcoming(len(stages)))
                allowances.append(Allowance(left, "limit_reached"))
        allowances += [*self._limits(offer, rows), *self._boxes(offer, rows)]
        tightest = min(allowances, key=_tightness, default=None)
        return Listing(offer, stage, tightest, self.rules.sale_refusal(found, self.now))

    def _limits(self, offer: Offer, rows: Mapping[Key, Row]) -> Iterator[Allowance]:
        taken: Counter[str] = Counter()
        for step in offer.consume:
            if isinstance(step, CountLimit):
                period = self._period(step)
                taken[period.row] += step.count
                used = Tally.of(rows.get(Tally.key(self.player, period.row))).used
                left = max(0, step.max - used) // taken[period.row]
                yield Allowance(left, "limit_reached", period.ends_at)

    def _boxes(self, offer: Offer, rows: Mapping[Key, Row]) -> Iterator[Allowance]:
        for step in offer.acquire:
            if isinstance(step, Draw | ResetBox) and self._is_box(step):
                lottery = self.rules.catalog.lotteries[step.lottery]
                contents = BoxContents.of(rows.get(BoxContents.key(self.player, step.lottery)))
                if isinstance(step, Draw):
                    yield Allowance(contents.left_in(lottery.tiers) // step.pulls, "box_empty")
                elif not contents.may_reset(lottery):
                    yield Allowance(0, "box_not_resettable")

    def _is_box(self, step: Draw | ResetBox) -> bool:
        return self.rules.catalog.lotteries[step.lottery].box is not None

    def _period(self, step: CountLimit) -> Period:
        return step.period(self.rules.catalog, self.now)


def _tightness(allowance: Allowance) -> tuple[int, float]:
    """Of two with as many left, the one that lasts longer decides when there are more."""
    return allowance.left, -allowance.resets_at.timestamp() if allowance.resets_at else -float(
        "inf"
    )
