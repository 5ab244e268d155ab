"""What a player has: each mechanic's views."""

from functools import wraps
from inspect import signature

from pydantic import BaseModel

from twinstep.api.player_views import CurrentPlayer, player_routers, player_view, staff_view
from twinstep.api.problems import problems
from twinstep.api.routing import CurrentPaging
from twinstep.core.paging import Paging
from twinstep.economy.mechanic import Player, View
from twinstep.economy.mechanics import MECHANICS

_holdings = player_routers("holdings")
routers = [*_holdings]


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
    for path, view in mechanic.staff_views.items():
        staff_view(_holdings[1], path)(_with_dependencies(view))
