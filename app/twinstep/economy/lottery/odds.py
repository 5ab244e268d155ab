"""The odds that a studio discloses, calculated from the objects that draw."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, Field

from twinstep.core.codec import JsonObject
from twinstep.economy.fields import CERTAIN
from twinstep.economy.lottery.boxes import BoxContents
from twinstep.economy.lottery.long_run import long_run_rates
from twinstep.economy.lottery.model import Featured, Guarantee, Lottery, Tier
from twinstep.economy.lottery.prizes import Prize
from twinstep.economy.lottery.pulls import PityCounts

_Columns = dict[str, float]


class Rates(BaseModel):
    """Chances for one pull, from 0 to 1."""

    base_rate: float = Field(description="With no pity and no guarantee; or from a full box.")
    consolidated_rate: float = Field(description="Over many single pulls, with pity.")
    guaranteed_slot_rate: float | None = Field(
        None, description="When the guarantee raises a pull."
    )
    multi_pull_rate: float | None = Field(None, description="Over many guaranteed multi-pulls.")
    next_pull_rate: float | None = Field(None, description="For this player's next single pull.")
    expected_pulls: float | None = Field(
        None, description="The mean single pulls from one hit to the next; in a box, to the first."
    )


class PrizeOdds(Rates):
    item: str = Field(description="An item's id; or, by `kind`, a currency's or a bundle's name.")
    count: int
    featured: bool
    kind: Literal["currency", "bundle"] | None = None
    rewards: list[JsonObject] | None = Field(None, description="All that a bundle gives.")


class TierOdds(Rates):
    name: str
    certain_on_pull: int | None = Field(None, description="Where its pity reaches 100%.")
    prizes: list[PrizeOdds]


class LotteryOdds(BaseModel):
    lottery: str
    name: str
    guarantee: Guarantee | None = None
    tiers: list[TierOdds]


class OddsTable:
    """One lottery's odds. Keep it: the first use of each table solves the chains."""

    def __init__(self, lottery_id: str, lottery: Lottery) -> None:
        self._id = lottery_id
        self._lottery = lottery

    def odds(self, player: PityCounts | BoxContents | None = None) -> LotteryOdds:
        lottery = self._lottery
        if lottery.box:
            tiers = self._from_box(player if isinstance(player, BoxContents) else None)
        else:
            tiers = self._by_rate(player if isinstance(player, PityCounts) else None)
        return LotteryOdds(
            lottery=self._id, name=lottery.name, guarantee=lottery.guarantee, tiers=tiers
        )

    @cached_property
    def _tier_rates(self) -> dict[str, list[float]]:
        lottery = self._lottery
        columns = {
            "base_rate": [rate / CERTAIN for rate in lottery.base_rates],
            "consolidated_rate": long_run_rates(lottery, multi_pull=False),
        }
        if lottery.guarantee:
            slot = lottery.start._replace(position=lottery.guarantee.pulls - 1)
            columns["guaranteed_slot_rate"] = [rate / CERTAIN for rate in lottery.rates(slot)]
            columns["multi_pull_rate"] = long_run_rates(lottery, multi_pull=True)
        return columns

    def _by_rate(self, counts: PityCounts | None) -> list[TierOdds]:
        columns = dict(self._tier_rates)
        if counts:
            upcoming = self._lottery.rates(counts.progress(self._lottery))
            columns["next_pull_rate"] = [rate / CERTAIN for rate in upcoming]
        tiers = []
        for index, tier in enumerate(self._lottery.tiers):
            rates = {column: of_tiers[index] for column, of_tiers in columns.items()}
            featured = _featured_shares(
                tier.featured, counts.misses.get(tier.first_id, 0) if counts else 0
            )
            prizes = [
                _prize_odds(prize, _with_expected_pulls(_share(rates, featured, tier, prize)))
                for prize in tier.prizes
            ]
            fields = {"name": tier.name, "certain_on_pull": tier.certain_on, "prizes": prizes}
            tiers.append(TierOdds.model_validate(fields | _with_expected_pulls(rates)))
        return tiers

    def _from_box(self, contents: BoxContents | None) -> list[TierOdds]:
        full, lottery = BoxContents(), self._lottery
        total = full.left_in(lottery.tiers)
        total_left = contents.left_in(lottery.tiers) if contents else 0

        def rates(stock: int, left: int) -> _Columns:
            columns = {"base_rate": stock / total, "consolidated_rate": stock / total}
            columns["expected_pulls"] = (total + 1) / (stock + 1)
            return columns | ({"next_pull_rate": left / (total_left or 1)} if contents else {})

        now, tiers = contents or full, []
        for tier in lottery.tiers:
            prizes = [_prize_odds(p, rates(p.stock, now.left(tier, p))) for p in tier.prizes]
            columns = rates(full.left_in([tier]), now.left_in([tier]))
            tiers.append(TierOdds.model_validate({"name": tier.name, "prizes": prizes, **columns}))
        return tiers


def _featured_shares(featured: Featured | None, misses: int) -> Mapping[str, float]:
    """For each column, how many of the tier's hits are featured."""
    if featured is None:
        return {}
    base = long_run = featured.rate / CERTAIN
    if featured.guarantee_after:
        # The expected hits from one featured prize to the next.
        long_run = 1 / sum((1 - base) ** missed for missed in range(featured.guarantee_after + 1))
    return {
        "base_rate": base,
        "consolidated_rate": long_run,
        "guaranteed_slot_rate": base,
        "multi_pull_rate": long_run,
        "next_pull_rate": featured.rate_after(misses) / CERTAIN,
    }


def _share(rates: _Columns, featured: Mapping[str, float], tier: Tier, prize: Prize) -> _Columns:
    of_pool = prize.weight / tier.pools[prize.featured].bounds[-1]
    return {
        column: rate
        * of_pool
        * (featured[column] if prize.featured else 1 - featured.get(column, 0))
        for column, rate in rates.items()
    }


def _with_expected_pulls(rates: _Columns) -> _Columns:
    consolidated = rates["consolidated_rate"]
    return rates | {"expected_pulls": 1 / consolidated} if consolidated else rates


def _prize_odds(prize: Prize, rates: _Columns) -> PrizeOdds:
    fields = {"item": prize.id, "count": prize.quantity, "featured": prize.featured}
    return PrizeOdds.model_validate(fields | prize.kind_fields | rates)
