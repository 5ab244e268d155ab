"""What every route shares: a bounded JSON body, the runtime and the caller."""

from codecs import BOM_UTF8
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import Field
from starlette.requests import ClientDisconnect, HTTPConnection

from twinstep.api.numbers import with_whole_numbers
from twinstep.api.problems import problems
from twinstep.api.tokens import Caller, Verifier
from twinstep.core.codec import JsonObject
from twinstep.core.errors import Rejected
from twinstep.core.limits import MAX_BODY_BYTES, MAX_NESTING, MAX_PLAYER_LENGTH
from twinstep.core.paging import Paging
from twinstep.core.roles import Role, covers
from twinstep.wiring import Runtime

PlayerId = Annotated[str, Field(min_length=1, max_length=MAX_PLAYER_LENGTH, examples=["p1"])]

_bearer = HTTPBearer(bearerFormat="JWT", description="`sub` is the player.", auto_error=False)


async def _runtime(connection: HTTPConnection) -> Runtime:
    runtime: Runtime = connection.app.state.runtime
    return runtime


async def _caller(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Caller:
    if bearer is None:
        raise Rejected("invalid_token", "Send the header `Authorization: Bearer` and a JWT.")
    verifier: Verifier = request.app.state.verifier
    return await verifier.verify(bearer.credentials)


def with_whole_floats(body: bytes) -> JsonObject | None:
    """A valid body with each `2.0` left a float, or None if it has no such number.

    An earlier release read it so, and the keys that it stored are bound to that reading.
    """
    as_sent: JsonObject = orjson.loads(body.removeprefix(BOM_UTF8))
    return None if orjson.dumps(as_sent) == orjson.dumps(parse_body(body)) else as_sent


CurrentRuntime = Annotated[Runtime, Depends(_runtime)]
CurrentCaller = Annotated[Caller, Depends(_caller)]


def open_to(role: Role) -> JsonObject:
    """An admin route's `openapi_extra`. A route without it is for the `admin` role alone."""
    return {"x-role": role}


def require_role(caller: Caller, role: Role) -> None:
    if not covers(caller.role, role):
        raise Rejected(
            "scope_missing",
            f"This needs the {role} scope, from an issuer and for a subject that may have it.",
        )


async def _staff(request: Request, caller: CurrentCaller) -> None:
    require_role(caller, (request.scope["route"].openapi_extra or {}).get("x-role", "admin"))


def player_router(tag: str) -> APIRouter:
    """Routes under /v1. Each one takes a CurrentCaller, which is what checks the token."""
    return APIRouter(
        prefix="/v1", tags=[tag], route_class=_Route, responses=problems(401, 422, 503)
    )


def admin_router() -> APIRouter:
    return APIRouter(
        prefix="/v1/admin",
        tags=["admin"],
        route_class=_Route,
        dependencies=[Depends(_staff)],
        responses=problems(401, 403, 422, 503),
    )


class _ParsedRequest(Request):
    """Hands FastAPI a body that has already passed the limits."""

    raw = b""
    parsed: Any = None

    async def body(self) -> bytes:
        return self.raw

    async def json(self) -> Any:
        return self.parsed


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def parse_then_handle(request: Request) -> Response:
            bounded = _ParsedRequest(request.scope, request.receive)
            bounded.raw = await _read_body(request)
            bounded.parsed = parse_body(bounded.raw) if bounded.raw else None
            return await handle(bounded)

        return parse_then_handle if self.body_field else handle


async def read_bytes(request: Request, max_bytes: int) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > max_bytes:
                raise _too_large(max_bytes)
    except ClientDisconnect as error:
        raise Rejected("invalid_request", "The body was cut short.") from error
    return bytes(body)


async def _read_body(request: Request) -> bytes:
    body = await read_bytes(request, MAX_BODY_BYTES)
    if body and "json" not in request.headers.get("content-type", "").lower():
        raise Rejected("invalid_request", "Send the header `Content-Type: application/json`.")
    return body


def _too_large(max_bytes: int = MAX_BODY_BYTES) -> Rejected:
    return Rejected("too_large", f"A body may have up to {max_bytes} bytes.")


def parse_body(body: bytes) -> Any:
    """Raises Rejected unless it is JSON within the limits."""
    if len(body) > MAX_BODY_BYTES:
        raise _too_large()
    try:
        parsed = orjson.loads(body.removeprefix(BOM_UTF8))
    except orjson.JSONDecodeError as error:
        raise Rejected("invalid_request", f"The body is not JSON: {error}") from error
    level = [parsed]
    for _ in range(MAX_NESTING):
        level = [inner for value in level for inner in _members(value)]
    if any(isinstance(value, dict | list) for value in level):
        raise Rejected("invalid_request", f"A body may nest up to {MAX_NESTING} levels deep.")
    return with_whole_numbers(body)


def _members(value: object) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


_MAX_CURSOR_LENGTH = 1400
"""Room for the longest name that a row can have, 1,024 bytes, in base64."""


async def _paging(
    cursor: Annotated[
        str, Query(max_length=_MAX_CURSOR_LENGTH, description="The previous page's `next`.")
    ] = "",
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
) -> Paging:
    return Paging(cursor, limit)


CurrentPaging = Annotated[Paging, Depends(_paging)]
