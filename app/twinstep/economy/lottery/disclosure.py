"""What a studio publishes of a lottery: every prize's rate, and its rules in plain sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from twinstep.economy.catalog import Catalog
from twinstep.economy.fields import CERTAIN, percent
from twinstep.economy.lottery.model import Lottery, Tier
from twinstep.economy.lottery.odds import OddsTable, Rates
from twinstep.economy.lottery.pity import Pity
from twinstep.economy.lottery.prizes import Prize
from twinstep.economy.rewards import Goods

_REFILLS = {
    "anytime": "at any time",
    "top_tier_drawn": "once all of its first tier has been drawn",
    "empty": "once it is empty",
}


class Line(NamedTuple):
    tier: str
    prize: Prize | None
    """None for the tier as a whole."""
    name: str
    rates: Rates


@dataclass(frozen=True, slots=True)
class Disclosure:
    lottery: str
    name: str
    lines: list[Line]
    rules: list[str]


def disclose(catalog: Catalog, lottery_id: str) -> Disclosure:
    lottery = catalog.lotteries[lottery_id]
    lines = []
    for tier, odds in zip(lottery.tiers, OddsTable("", lottery).odds().tiers, strict=True):
        lines.append(Line(tier.name, None, "", odds))
        for prize, rates in zip(tier.prizes, odds.prizes, strict=True):
            lines.append(Line(tier.name, prize, _prize_name(prize, catalog), rates))
    rules = [*_rules(catalog, lottery_id, lottery)]
    return Disclosure(lottery_id, lottery.name or lottery_id, lines, rules)


def as_percent(share: float) -> str:
    """To six significant digits, so that no rare prize shows as 0%."""
    return f"{Decimal(f'{share * 100:.6g}'):f}%"


def _goods_name(goods: Goods, catalog: Catalog) -> str:
    name = str(goods.item or goods.currency)
    entry = catalog.items[name] if goods.item else catalog.currencies[name]
    return (entry.name or name) + f" ×{goods.quantity:,}" * (goods.quantity > 1)


def _prize_name(prize: Prize, catalog: Catalog) -> str:
    contents = ", ".join(_goods_name(goods, catalog) for goods in prize.goods)
    return f"{prize.name} ({contents})" if prize.name else contents


def _rules(catalog: Catalog, lottery_id: str, lottery: Lottery) -> Iterator[str]:
    if lottery.box:
        size = sum(prize.stock for prize in lottery.prizes)
        yield (
            f"Each player draws from their own box of {size:,} prizes, and what is drawn leaves "
            "it. The rates are those of a full box, and change as it empties."
        )
        yield f"Where a refill is offered, it is allowed {_REFILLS[lottery.box.reset]}."
    for tier in lottery.tiers:
        yield from _pity_rules(tier, tier.pity) if tier.pity else ()
        yield from _rate_up_rules(tier, catalog)
    if any(tier.pity for tier in lottery.tiers):
        yield "Rarer tiers take their share of a pull first, and commoner ones share what is left."
    if guarantee := lottery.guarantee:
        unless = "" if guarantee.always else ", if no earlier one of them was"
        yield (
            f"In every {guarantee.pulls} pulls that are made at once, the last is {guarantee.tier} "
            f"or rarer{unless}. Single pulls do not earn this."
        )
    if lottery.remembers:
        shared = (lottery.pity_group or lottery_id) != lottery_id or any(
            other.pity_group == lottery_id
            for other in catalog.lotteries.values()
            if other != lottery
        )
        where = ", and are shared with the other lotteries of its group" if shared else ""
        yield f"Each player's counts carry over from one purchase to the next{where}."
    if lottery.spark:
        yield f"Every pull also gives {_goods_name(lottery.spark.goods(), catalog)}."


def _pity_rules(tier: Tier, pity: Pity) -> Iterator[str]:
    name = tier.name
    if pity.soft_from:
        yield (
            f"From pull {pity.soft_from} since the last {name}, its rate rises by "
            f"{percent(pity.soft_step).removesuffix('%')} percentage points with each pull."
        )
    if pity.curve:
        points = ", ".join(f"{percent(rate)} on pull {pull}" for pull, rate in pity.curve.items())
        yield (
            f"Counting from the last {name}, its rate is {points}. It changes evenly between "
            "these pulls, and stays level after the last."
        )
    if tier.certain_on:
        yield f"{name} or rarer is certain by pull {tier.certain_on} since the last {name}."
    if pity.reset_by_higher:
        yield f"A rarer prize also starts the count for {name} again."


def _rate_up_rules(tier: Tier, catalog: Catalog) -> Iterator[str]:
    if featured := tier.featured:
        names = ", ".join(_prize_name(prize, catalog) for prize in tier.pools[True].prizes)
        yield f"{percent(featured.rate)} of {tier.name} prizes are featured ones: {names}."
        if featured.guarantee_after and featured.rate < CERTAIN:
            yield f"{_after(featured.guarantee_after, tier)} not featured, the next is."
    if chosen := tier.chosen:
        yield (
            f"A player may choose one {'featured ' * bool(featured)}{tier.name} prize. "
            f"{_after(chosen.guarantee_after, tier)} not their choice, the next is. "
            "Choosing another starts this count again."
        )
        if chosen.rate:
            yield (
                f"Until then, {percent(chosen.rate)} of their {tier.name} prizes are their choice "
                "outright, and the rest are drawn as usual."
            )


def _after(misses: int, tier: Tier) -> str:
    several = f"{misses} {tier.name} prizes in a row that are"
    return f"After {several if misses > 1 else f'one {tier.name} prize that is'}"
