"""How lotteries differ between two catalogues: their odds, and the pity and boxes at stake."""

from collections import defaultdict
from collections.abc import Iterator

from twinstep.core.renames import NO_RENAMES, Translate
from twinstep.economy.catalog import Catalog
from twinstep.economy.changes import Comparison, Difference, Pair, changed_values, in_words
from twinstep.economy.fields import Spec
from twinstep.economy.lottery.model import Lottery, Tier
from twinstep.economy.lottery.odds import OddsTable, Rates, TierOdds
from twinstep.economy.lottery.prizes import translate_key

_Count = tuple[str, str, str]
"""A pity group's first id, a tier's, and which of its two counts."""


def differences(comparison: Comparison) -> Iterator[Difference]:
    new = comparison.new
    still_kept = {count for name in new.lotteries for count in _counts(new, name)}
    for pair in comparison.pairs("lotteries"):
        subject = f"lottery {pair.name}"
        if pair.old:
            # A lottery that goes may leave its counts to the rest of its group.
            kept = _counts(new, pair.name) if pair.new else still_kept
            for count, what in _counts(comparison.old, pair.was).items():
                if count not in kept:
                    yield Difference(subject, f"players lose {what}", loss=True)
            yield from _box_losses(comparison, subject, pair)
            yield from _choice_losses(comparison, subject, pair)
        if pair.new and pair.old != pair.new:
            yield from _tier_differences(comparison, subject, pair)


def _counts(catalog: Catalog, name: str) -> dict[_Count, str]:
    lottery, counts = catalog.lotteries[name], {}
    group = catalog.renames.first("pity_groups", lottery.pity_group or name)
    for tier in lottery.tiers:
        if tier.pity:
            counts[group, tier.first_id, "since"] = f"their pity towards {tier.name}"
        if tier.featured and tier.featured.guarantee_after:
            counts[group, tier.first_id, "misses"] = f"their guarantee of a featured {tier.name}"
    return counts


def _choice_losses(
    comparison: Comparison, subject: str, pair: Pair[Lottery]
) -> Iterator[Difference]:
    """A choice belongs to its lottery, so one that ends with it is no loss."""
    if pair.old and pair.new:
        old, new = comparison.old.renames.first, comparison.new.renames.first
        kept = {translate_key(prize.key, new) for prize in pair.new.choosable.values()}
        for name, prize in pair.old.choosable.items():
            if translate_key(prize.key, old) not in kept:
                yield Difference(subject, f"players lose their choice of {name}", loss=True)


def _box_losses(comparison: Comparison, subject: str, pair: Pair[Lottery]) -> Iterator[Difference]:
    def slots(catalog: Catalog, lottery: Lottery) -> dict[tuple[str, str, int], str]:
        return {
            (tier.first_id, translate_key(prize.key, catalog.renames.first), prize.quantity): (
                f"{_prize(prize.id, prize.quantity)} in {tier.name}"
            )
            for tier in lottery.tiers
            for prize in tier.prizes
        }

    if not (pair.old and pair.old.box):
        return
    if not (pair.new and pair.new.box):
        yield Difference(subject, "players lose their boxes, as far as they have drawn", loss=True)
        return
    kept = slots(comparison.new, pair.new)
    for slot, prize in slots(comparison.old, pair.old).items():
        if slot not in kept:
            yield Difference(subject, f"players' boxes lose {prize}", loss=True)


def _tier_differences(
    comparison: Comparison, subject: str, pair: Pair[Lottery]
) -> Iterator[Difference]:
    assert pair.new is not None
    old_odds, new_odds = (
        {tier.name: tier for tier in OddsTable("", each).odds().tiers} if each else {}
        for each in (pair.old, pair.new)
    )
    old, new = ({t.name: t for t in each.tiers} if each else {} for each in (pair.old, pair.new))
    for tiers in comparison.match(old, new):
        before, after = {}, {}
        if tiers.old:
            odds = old_odds[tiers.was]
            before = _described(tiers.name, tiers.old, odds, comparison.new_id, pair.old)
        if tiers.new:
            odds = new_odds[tiers.name]
            after = _described(tiers.name, tiers.new, odds, NO_RENAMES.today, pair.new)
        if tiers.old and tiers.new:
            yield from comparison.renaming(f"{subject}, tier {tiers.name}", tiers)
        yield from changed_values(subject, before, after)


def _described(
    name: str, tier: Tier, odds: TierOdds, new_id: Translate, lottery: Lottery | None
) -> dict[str, str]:
    described = {f"odds of {name}": _odds([odds])}
    for key, rule in {
        "pity": tier.pity,
        "featured rate": tier.featured,
        "choice": tier.chosen,
    }.items():
        if rule:
            described[f"{key} of {name}"] = _rule_in_words(rule)
    alike: dict[str, list[Rates]] = defaultdict(list)
    for prize, rates in zip(tier.prizes, odds.prizes, strict=True):
        goods = [each.translate_ids(new_id) for each in prize.goods]
        contents = ", ".join(_prize(str(g.item or g.currency), g.quantity) for g in goods)
        label = f"{prize.name or contents} in {name}"
        if prize.name:
            described[f"rewards of {label}"] = contents
        alike[label + " (featured)" * prize.featured].append(rates)
        if lottery and lottery.box:
            described[f"stock of {label}"] = str(prize.stock)
    return described | {f"odds of {label}": _odds(rates) for label, rates in alike.items()}


def _rule_in_words(rule: Spec) -> str:
    written = rule.model_dump(exclude_defaults=True)
    if "curve" in written:
        written["curve"] = [f"{rate} on pull {pull}" for pull, rate in written["curve"].items()]
    return in_words(written)


def _odds(rates: list[Rates]) -> str:
    base = sum(each.base_rate for each in rates)
    # Rounded, or a change to one tier's pity would show in every prize of every other.
    overall = float(f"{sum(each.consolidated_rate for each in rates):.4g}")
    same = overall == float(f"{base:.4g}")
    return _percent(base) if same else f"{_percent(base)} ({_percent(overall)} with pity)"


def _percent(share: float) -> str:
    return f"{share * 100:.7f}".rstrip("0").rstrip(".") + "%"


def _prize(item: str, count: int) -> str:
    return f"{item} ×{count}" if count > 1 else item
