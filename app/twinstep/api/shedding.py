"""Turns a purchase away before it is routed, since in an overload most requests end that way."""

from starlette.types import ASGIApp, Receive, Scope, Send

from twinstep.api.problems import problem_response
from twinstep.engine.admission import TOO_MANY_WAITING, WaitingRoom


class Shedding:
    def __init__(self, app: ASGIApp, room: WaitingRoom) -> None:
        self._app = app
        self._room = room

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        buying = scope.get("method") == "POST" and scope["path"].endswith("/v1/purchases")
        answer = self._app
        if buying and self._room.turns_away():
            answer = problem_response(429, "overloaded", TOO_MANY_WAITING, {"Retry-After": "1"})
        await answer(scope, receive, send)
