"""A lottery's odds, and where a player stands in it."""

import asyncio
from typing import Annotated

from fastapi import Path
from pydantic import BaseModel, Field

from twinstep.api.player_views import ViewedPlayer, player_routers, player_view
from twinstep.api.problems import problems
from twinstep.api.routing import CurrentCaller, CurrentRuntime
from twinstep.core.errors import Rejected
from twinstep.core.ports import Store
from twinstep.economy.catalog import Catalog
from twinstep.economy.fields import CERTAIN
from twinstep.economy.lottery.boxes import BoxContents
from twinstep.economy.lottery.model import Lottery, Tier
from twinstep.economy.lottery.odds import LotteryOdds
from twinstep.economy.lottery.pulls import PityCounts

router, _ = routers = player_routers("lotteries")

LotteryId = Annotated[str, Path(alias="id", examples=["standard"])]


class PityView(BaseModel):
    tier: str = Field(examples=["ssr"])
    pulls_since_hit: int | None = Field(description="Null if it has no pity.", examples=[73])
    certain_within: int | None = Field(description="Pulls until its rate is 100%.", examples=[17])
    featured_guaranteed: bool = Field(description="Whether its next hit will be featured.")


class StockView(BaseModel):
    tier: str = Field(examples=["jackpot"])
    item: str = Field(examples=["dragon_knight"])
    count: int
    stock: int = Field(description="In a full box.")
    left: int


class BoxView(BaseModel):
    left: int
    resets: int = Field(description="How often this player has refilled it.")
    may_reset: bool
    prizes: list[StockView]


class Standing(BaseModel):
    lottery: str = Field(examples=["standard"])
    pity: list[PityView] = Field(description="Of each tier that has pity or featured prizes.")
    box: BoxView | None


@router.get("/lotteries/{id}/odds", responses=problems(404), response_model_exclude_none=True)
async def get_odds(
    caller: CurrentCaller, lottery_id: LotteryId, runtime: CurrentRuntime
) -> LotteryOdds:
    """The exact odds of each tier and prize, and those of this player's next pull."""
    rules = runtime.archive.current
    state = await _state(runtime.store, rules.catalog, caller.player, lottery_id)
    # The first request for a lottery solves its chains, which must not hold up purchases.
    return await asyncio.to_thread(rules.odds_tables[lottery_id].odds, state)


@player_view(routers, "lotteries/{id}", responses=problems(404))
async def get_standing(
    player: ViewedPlayer, lottery_id: LotteryId, runtime: CurrentRuntime
) -> Standing:
    """The player's pity counts, or what is left in their box."""
    catalog = runtime.archive.current.catalog
    state = await _state(runtime.store, catalog, player, lottery_id)
    lottery = catalog.lotteries[lottery_id]
    if isinstance(state, BoxContents):
        return Standing(lottery=lottery_id, pity=[], box=_box_view(lottery, state))
    pity = [_pity_view(tier, state) for tier in lottery.tiers if tier.pity or tier.featured]
    return Standing(lottery=lottery_id, pity=pity, box=None)


async def _state(
    store: Store, catalog: Catalog, player: str, lottery_id: str
) -> PityCounts | BoxContents:
    lottery = catalog.lotteries.get(lottery_id)
    if lottery is None:
        raise Rejected("lottery_not_found", "There is no such lottery.")
    kind = BoxContents if lottery.box else PityCounts
    key = kind.key(player, lottery.pity_group or lottery_id)
    return kind.of((await store.read([key])).get(key))


def _pity_view(tier: Tier, counts: PityCounts) -> PityView:
    since, misses = counts.since.get(tier.name, 0), counts.misses.get(tier.name, 0)
    return PityView(
        tier=tier.name,
        pulls_since_hit=since if tier.pity else None,
        certain_within=max(1, tier.pity.certain_on(tier.rate or 0) - since) if tier.pity else None,
        featured_guaranteed=bool(tier.featured and tier.featured.rate_after(misses) == CERTAIN),
    )


def _box_view(lottery: Lottery, contents: BoxContents) -> BoxView:
    return BoxView(
        left=contents.left_in(lottery.tiers),
        resets=contents.resets,
        may_reset=contents.may_reset(lottery),
        prizes=[
            StockView(
                tier=tier.name,
                item=prize.item,
                count=prize.count,
                stock=prize.stock,
                left=contents.left(tier, prize),
            )
            for tier in lottery.tiers
            for prize in tier.prizes
        ],
    )
