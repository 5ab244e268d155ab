"""The draw: it decides the prizes in the commit that moves pity or the box, and adds grants."""

from collections import Counter
from collections.abc import Iterable, Sequence

from twinstep.core.codec import JsonObject
from twinstep.core.context import Context
from twinstep.core.rows import MAX_ROW_BYTES, Key
from twinstep.core.steps import Allowance, Applied, Outcome, Refused, Step, TableStep
from twinstep.economy.catalog import Catalog
from twinstep.economy.delivery import delivery_reads, goods_reads, overflow_bytes
from twinstep.economy.fields import Name, reference
from twinstep.economy.inventory.steps import Grant
from twinstep.economy.lottery.boxes import BoxContents
from twinstep.economy.lottery.model import Lottery, Prize, Pulls, Tier
from twinstep.economy.lottery.pulls import PityCounts, candidates, pull
from twinstep.economy.wallet.steps import Deposit

# A box's prizes depend on what is left in it. Past this many, a second read is cheaper than all.
_MAX_BOX_ITEMS_READ_AHEAD = 30
# The JSON of a prize and of a grant, apart from the names.
_PRIZE_BYTES = 60
_GRANT_BYTES = 120


class Draw(TableStep):
    """Pull `count` times."""

    action = "lottery.draw"
    phases = ("acquire",)
    draws = True
    max_result_bytes = MAX_ROW_BYTES  # An offer that could draw too much is never accepted.
    lottery: Name
    count: Pulls = 1
    repeat: Pulls = 1

    @property
    def pulls(self) -> int:
        return self.count * self.repeat

    def problems(self, catalog: Catalog) -> Iterable[tuple[str, str]]:
        return reference("lottery", self.lottery, catalog.lotteries)

    def times(self, quantity: int) -> Sequence[Step]:
        # Ten single pulls are not a ten-pull: they earn no guarantee.
        return [self.model_copy(update={"repeat": self.repeat * quantity})]

    def prizes_bytes(self, catalog: Catalog) -> int:
        return self.pulls * (_PRIZE_BYTES + 2 * catalog.lotteries[self.lottery].longest_name_bytes)

    def result_bytes(self, catalog: Catalog) -> int:
        lottery = catalog.lotteries[self.lottery]
        grants = min(self.pulls, len(lottery.items)) + bool(lottery.spark)
        grant = _GRANT_BYTES + catalog.longest_item_bytes + overflow_bytes(catalog)
        return self.prizes_bytes(catalog) + grants * grant

    def estimate_record_bytes(self, catalog: Catalog) -> int:
        return self.result_bytes(catalog)

    def describe_allowance(self, context: Context[Catalog]) -> Allowance | None:
        lottery = context.catalog.lotteries[self.lottery]
        if not lottery.box:
            return None
        left = context.get(BoxContents, self.lottery).left_in(lottery.tiers)
        return Allowance(left, "box_empty", takes=self.pulls)

    def reads(self, context: Context[Catalog]) -> Iterable[Key]:
        lottery = context.catalog.lotteries[self.lottery]
        items: Iterable[str]
        if lottery.box:
            yield context.key(BoxContents, self.lottery)
            items = lottery.items if len(lottery.items) <= _MAX_BOX_ITEMS_READ_AHEAD else ()
        else:
            items = candidates(lottery, context.dice, self.pulls)
        if lottery.remembers:
            yield context.key(PityCounts, lottery.pity_group or self.lottery)
        if lottery.spark:
            yield from goods_reads(context, lottery.spark.goods())
        for item in items:
            yield from delivery_reads(context, item)

    def apply(self, context: Context[Catalog]) -> Outcome:
        lottery = context.catalog.lotteries[self.lottery]
        drawn = self._from_box(context, lottery) if lottery.box else self._by_rate(context, lottery)
        if isinstance(drawn, Refused):
            return drawn
        totals: Counter[str] = Counter()
        for _, prize in drawn:
            totals[prize.item] += prize.count
        grants: list[Step] = [Grant(item=item, count=count) for item, count in totals.items()]
        if spark := lottery.spark:
            points = spark.quantity * self.pulls
            if spark.item:
                grants.append(Grant(item=spark.item, count=points))
            if spark.currency:
                grants.append(Deposit(currency=spark.currency, amount=points))
        result = {"lottery": self.lottery, "prizes": [_shown(*each) for each in drawn]}
        return Applied(result, "lottery.drawn", acquire=grants)

    def _by_rate(self, context: Context[Catalog], lottery: Lottery) -> list[tuple[Tier, Prize]]:
        group = lottery.pity_group or self.lottery
        counts = context.get(PityCounts, group) if lottery.remembers else PityCounts()
        drawn = list(pull(lottery, counts, context.dice, self.count, self.repeat))
        if lottery.remembers:
            context.put(counts, group)
        return drawn

    def _from_box(
        self, context: Context[Catalog], lottery: Lottery
    ) -> list[tuple[Tier, Prize]] | Refused:
        contents = context.get(BoxContents, self.lottery)
        left = contents.left_in(lottery.tiers)
        if left < self.pulls:
            return Refused("box_empty", f"It takes {self.pulls} prizes, and the box has {left}.")
        drawn = list(contents.pull(lottery, context.dice, self.pulls))
        context.put(contents, self.lottery)
        return drawn


def _shown(tier: Tier, prize: Prize) -> JsonObject:
    shown: JsonObject = {"item": prize.item, "count": prize.count, "tier": tier.name}
    return shown | {"featured": True} if prize.featured else shown
