"""A draw gives one of its lottery's prizes for each pull, and adds a grant for all of them."""

from collections import Counter
from collections.abc import Iterator

from pydantic import BaseModel

from twinstep.core.audit import Evidence, Fault, Planned, StepRule
from twinstep.core.steps import Step
from twinstep.economy.catalog import Catalog
from twinstep.economy.inventory.steps import Grant
from twinstep.economy.lottery.draws import Draw
from twinstep.economy.wallet.steps import Deposit


class _Prize(BaseModel):
    tier: str
    item: str
    count: int


class _Result(BaseModel):
    prizes: list[_Prize] = []


def _drawn(step: Draw, evidence: Evidence[Catalog]) -> Iterator[Fault]:
    prizes = _Result.model_validate(evidence.result).prizes
    if len(prizes) != step.pulls:
        detail = f"it has {len(prizes)} prizes for {step.pulls} pulls"
        yield Fault("undelivered" if len(prizes) < step.pulls else "overdelivered", detail)
    lottery = evidence.catalog.lotteries.get(step.lottery)
    tiers = lottery.tiers if lottery else ()
    offered = {(tier.name, prize.item, prize.count) for tier in tiers for prize in tier.prizes}
    totals: Counter[str] = Counter()
    for prize in prizes:
        if (prize.tier, prize.item, prize.count) not in offered:
            yield Fault("undelivered", f"{prize.count} {prize.item} is no prize of {step.lottery}")
            return
        totals[prize.item] += prize.count
    owed: list[Step] = [Grant(item=item, count=count) for item, count in totals.items()]
    if spark := lottery and lottery.spark:
        points = spark.quantity * step.pulls
        if spark.item:
            owed.append(Grant(item=spark.item, count=points))
        if spark.currency:
            owed.append(Deposit(currency=spark.currency, amount=points))
    if list(evidence.added) != [Planned.of("acquire", grant) for grant in owed]:
        yield Fault("undelivered", "its grants are not those of its prizes and sparks")


RULES = (StepRule(Draw, _drawn),)
