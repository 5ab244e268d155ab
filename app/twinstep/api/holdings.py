"""What a player has: each mechanic's views, and the history of every balance."""

from datetime import datetime
from functools import wraps
from inspect import signature

from pydantic import BaseModel, Field

from twinstep.api.player_views import CurrentPlayer, ViewedPlayer, player_routers, player_view
from twinstep.api.problems import problems
from twinstep.api.routing import CurrentPaging, CurrentRuntime
from twinstep.core.clock import to_datetime
from twinstep.core.codec import JsonObject
from twinstep.core.ledger import LEDGER_ENTRIES, LEDGER_PREFIX
from twinstep.core.paging import Entries, Paging
from twinstep.economy.mechanic import Player, View
from twinstep.economy.mechanics import MECHANICS

_holdings = player_routers("holdings")
routers = [*_holdings]


class ChangeView(BaseModel):
    action: str = Field(examples=["wallet.withdraw"])
    kind: str = Field(description="`wallet`, `item`, `inbox` or a studio's.", examples=["wallet"])
    name: str = Field(examples=["gem"])
    delta: int = Field(examples=[-3000])
    balance: int = Field(description="After the change.", examples=[200])
    undo: bool = Field(description="Whether it is a refund.")
    note: JsonObject = Field(examples=[{}])


class HistoryEntry(BaseModel):
    transaction: str = Field(examples=["9f2c4e7a1b3d5f60718293a4b5c6d7e8"])
    at: datetime
    catalog: str = Field(description="The catalogue's version.", examples=["1b3d5f60718293a4"])
    changes: list[ChangeView]


@player_view(_holdings, "history")
async def get_history(
    player: ViewedPlayer, runtime: CurrentRuntime, paging: CurrentPaging
) -> Entries[HistoryEntry]:
    """Every change to a balance, newest first, with one entry for each commit."""
    rows, cursor = await paging.rows(runtime.store, player, LEDGER_PREFIX, descending=True)
    renames = runtime.catalogs.current.catalog.renames
    entries = [
        HistoryEntry(
            transaction=entry.transaction,
            at=to_datetime(entry.dated_us),
            catalog=entry.catalog,
            changes=[
                ChangeView.model_validate(c.under(renames), from_attributes=True)
                for c in entry.changes
            ],
        )
        for entry in (LEDGER_ENTRIES.decode(row.data) for row in rows.values())
    ]
    return Entries(entries=entries, next=cursor)


def _with_dependencies(view: View) -> View:
    """A mechanic never imports FastAPI, so this says where its view's arguments come from."""

    @wraps(view)
    async def route(**arguments: object) -> BaseModel:
        return await view(**arguments)

    sources, declared = {Player: CurrentPlayer, Paging: CurrentPaging}, signature(view)
    parameters = [
        each.replace(annotation=sources.get(each.annotation, each.annotation))
        for each in declared.parameters.values()
    ]
    vars(route)["__signature__"] = declared.replace(parameters=parameters)
    return route


def _serve(path: str, view: View) -> None:
    if "{id}" in path:
        # A view of one thing is listed with that thing's other routes, and may not find it.
        own = player_routers(path.partition("/")[0])
        routers.extend(own)
        player_view(own, path, responses=problems(404))(_with_dependencies(view))
    else:
        player_view(_holdings, path)(_with_dependencies(view))


for mechanic in MECHANICS:
    for path, view in mechanic.views.items():
        _serve(path, view)
