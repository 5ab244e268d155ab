"""The odds that a studio discloses, calculated from the objects that draw."""

from collections import defaultdict
from functools import cache, cached_property
from typing import Literal

from pydantic import BaseModel, Field

from twinstep.core.codec import JsonObject
from twinstep.economy.fields import CERTAIN
from twinstep.economy.lottery.boxes import BoxContents
from twinstep.economy.lottery.choices import Choice
from twinstep.economy.lottery.long_run import long_run_rates
from twinstep.economy.lottery.model import Guarantee, Lottery, Streaks, Tier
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
    chosen_rate: float | None = Field(
        None, description="Over many single pulls, for a player who has chosen this prize."
    )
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

    def odds(
        self, player: PityCounts | BoxContents | None = None, choice: Choice | None = None
    ) -> LotteryOdds:
        lottery = self._lottery
        if lottery.box:
            tiers = self._from_box(player if isinstance(player, BoxContents) else None)
        else:
            tiers = self._by_rate(player if isinstance(player, PityCounts) else None, choice)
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

    @cached_property
    def _chosen_shares(self) -> dict[str, float]:
        return {p.id: _chosen_share(t, p) for t in self._lottery.tiers for p in t.choosable}

    def _by_rate(self, counts: PityCounts | None, choice: Choice | None) -> list[TierOdds]:
        columns, choice = dict(self._tier_rates), choice or Choice()
        if counts:
            upcoming = self._lottery.rates(counts.progress(self._lottery))
            columns["next_pull_rate"] = [rate / CERTAIN for rate in upcoming]
        tiers = []
        for index, tier in enumerate(self._lottery.tiers):
            rates = {column: of_tiers[index] for column, of_tiers in columns.items()}
            shares = _shares(tier)
            if counts:
                streaks, chosen = counts.streaks(tier, choice), choice.prize_in(self._lottery)
                shares["next_pull_rate"] = tier.chances(streaks, chosen)
            prizes = []
            for number, prize in enumerate(tier.prizes):
                own = {column: rate * shares[column][number] for column, rate in rates.items()}
                if self._lottery.choosable.get(prize.id) is prize:
                    own["chosen_rate"] = rates["consolidated_rate"] * self._chosen_shares[prize.id]
                prizes.append(_prize_odds(prize, _with_expected_pulls(own)))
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


def _shares(tier: Tier) -> dict[str, list[float]]:
    """For each column, each prize's share of the tier's hits, if the player has chosen none."""
    base = long_run = tier.chances(Streaks())
    if tier.featured and (due := tier.featured.guarantee_after):
        # From one featured prize to the next, the chance that it takes at least n + 1 hits.
        reached = [(1 - tier.featured.rate / CERTAIN) ** missed for missed in range(due + 1)]
        raised = reached[-1] / sum(reached)
        guaranteed = tier.chances(Streaks(due))
        long_run = [a + raised * (b - a) for a, b in zip(base, guaranteed, strict=True)]
    return {
        "base_rate": base,
        "consolidated_rate": long_run,
        "guaranteed_slot_rate": base,
        "multi_pull_rate": long_run,
    }


def _chosen_share(tier: Tier, choice: Prize) -> float:
    """Winning it ends both streaks, so its share is one over the mean hits that it takes."""

    @cache
    def hits_from(streaks: Streaks) -> float:
        ahead: dict[Streaks, float] = defaultdict(float)
        for prize, chance in zip(tier.prizes, tier.chances(streaks, choice), strict=True):
            if chance and prize is not choice:
                ahead[tier.after(streaks, prize, choice)] += chance
        return 1 + sum(chance * hits_from(after) for after, chance in ahead.items())

    return 1 / hits_from(Streaks())


def _with_expected_pulls(rates: _Columns) -> _Columns:
    consolidated = rates["consolidated_rate"]
    return rates | {"expected_pulls": 1 / consolidated} if consolidated else rates


def _prize_odds(prize: Prize, rates: _Columns) -> PrizeOdds:
    fields = {"item": prize.id, "count": prize.quantity, "featured": prize.featured}
    return PrizeOdds.model_validate(fields | prize.kind_fields | rates)
