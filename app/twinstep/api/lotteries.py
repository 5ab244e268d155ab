"""A lottery's odds."""

import asyncio
from typing import Annotated

from fastapi import Path

from twinstep.api.problems import problems
from twinstep.api.routing import CurrentCaller, CurrentRuntime, player_router
from twinstep.economy.lottery.mechanic import LotteryId, state_in
from twinstep.economy.lottery.odds import LotteryOdds

router = player_router("lotteries")


@router.get("/lotteries/{id}/odds", responses=problems(404), response_model_exclude_none=True)
async def get_odds(
    caller: CurrentCaller,
    lottery_id: Annotated[LotteryId, Path(alias="id")],
    runtime: CurrentRuntime,
) -> LotteryOdds:
    """The exact odds of each tier and prize, and those of this player's next pull."""
    rules = runtime.catalogs.current
    player = await rules.publicity.as_known_to(runtime.player(caller.player))
    state = await state_in(player, lottery_id)
    # The first request for a lottery solves its chains, which must not hold up purchases.
    return await asyncio.to_thread(rules.odds_tables[lottery_id].odds, *state)
