"""A player's purchases, kept across crashes until the game has shown each outcome."""

import asyncio
import math
import time
import uuid
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import jwt

from twinstep.client.calls import ORDERS, PURCHASES, REDEEM, Client, claim_path, purchase_body
from twinstep.client.connection import Effort, TokenSource
from twinstep.client.outcomes import Outcome, OutcomeUnknown, Refusal
from twinstep.client.saved import Ending, SavedRequest, SavedRequests
from twinstep.core.errors import Rejected, Unavailable
from twinstep.core.events import EVENTS, Event
from twinstep.core.keyed_locks import KeyedLocks

# The server forgets a key after 30 days, and a repeat would then be a second purchase.
_REPEAT_FOR_S = 29 * 24 * 3600
_EVENTS_REMEMBERED = 1000


@dataclass(frozen=True, slots=True)
class Settled:
    """Final. A refused or rejected request charged nothing, and `code` says why."""

    key: str
    path: str
    body: dict[str, Any] | None
    status: Literal["completed", "refused", "rejected"]
    code: str | None
    transaction: Outcome | None

    @property
    def finish(self) -> bool:
        """Whether it is a store's order that is credited, so that the game may finish it there."""
        return self.path == ORDERS and self.status == "completed"


@dataclass(frozen=True, slots=True)
class Unknown:
    """It may yet be delivered. `resume` asks again, unless it has `lapsed`: it is too old to."""

    key: str
    path: str
    body: dict[str, Any] | None
    why: str
    lapsed: bool = False


@dataclass(frozen=True, slots=True)
class Connected:
    """Push has started, or started again. Events may have been missed, so read what is shown."""


class Session:
    """Use it in `async with`. `get_token` is called at first, and whenever a token is turned down.

    `client` reads as this player. Give each deployment a `folder` of its own.
    """

    def __init__(
        self,
        url: str,
        player: str,
        get_token: TokenSource,
        folder: str | PathLike[str],
        *,
        patience_s: float = 60,
    ) -> None:
        self.client = Client(url, "", patience_s=patience_s, renew_token=self._own_token)
        self._player, self._get_token = player, get_token
        self._saved, self._settling = SavedRequests(Path(folder), player), KeyedLocks()

    async def __aenter__(self) -> Self:
        await self.client.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.client.__aexit__()

    async def buy(
        self, product: str, quantity: int = 1, *, expected_price: Mapping[str, int] | None = None
    ) -> Settled | Unknown:
        return await self._start(PURCHASES, purchase_body(product, quantity, expected_price))

    async def claim(self, inbox_id: str) -> Settled | Unknown:
        return await self._start(claim_path(inbox_id), None)

    async def redeem(self, code: str) -> Settled | Unknown:
        return await self._start(REDEEM, {"code": code})

    async def present_receipt(self, store: str, receipt: str) -> Settled | Unknown:
        return await self._start(ORDERS, {"store": store, "receipt": receipt})

    async def resume(self) -> list[Settled | Unknown]:
        """Every outcome that is not acknowledged, oldest first. It asks again for unknown ones."""
        outcomes = await asyncio.gather(*map(self._settle, self._saved.oldest_first()))
        return [outcome for outcome in outcomes if self._saved.read(outcome.key)]

    def acknowledge(self, key: str) -> None:
        """Forget an outcome that the player has seen. One that may still be learnt is kept."""
        request = self._saved.read(key)
        if request and (request.ending or _has_lapsed(request)):
            self._saved.remove(key)

    async def listen(
        self, url: str | None = None
    ) -> AsyncIterator[Connected | Event | Settled | Unknown]:
        """Each event once, for ever. After each `Connected` comes what `resume` returns.

        On Lambda, give the stack's WebSocket `url`.
        """
        heard: deque[str] = deque(maxlen=_EVENTS_REMEMBERED)
        effort = Effort(math.inf)
        while True:
            with suppress(Unavailable, Rejected):
                async with self.client._events(url) as messages:
                    yield Connected()
                    for outcome in await self.resume():
                        yield outcome
                    async for message in messages:
                        effort, event = Effort(math.inf), EVENTS.decode(message)
                        if event.id not in heard:
                            heard.append(event.id)
                            yield event
            await effort.pause("the socket closed")

    async def _own_token(self) -> str:
        try:
            token = await self._get_token()
        except Exception as error:
            # Raised from `buy`, it would look like a failure, though the request is saved.
            raise Unavailable(f"no token: {error!r}") from error
        # After a change of player, the game's function may well give the new one's.
        with suppress(jwt.InvalidTokenError):
            if jwt.decode(token, options={"verify_signature": False}).get("sub") == self._player:
                return token
        raise Rejected("invalid_token", "The token is not this session's player's.")

    async def _start(self, path: str, body: dict[str, Any] | None) -> Settled | Unknown:
        request = SavedRequest(key=str(uuid.uuid4()), at_s=time.time(), path=path, body=body)
        await asyncio.to_thread(self._saved.write, request)
        return await self._settle(request)

    async def _settle(self, request: SavedRequest) -> Settled | Unknown:
        asked = request.key, request.path, request.body
        async with self._settling.of(request.key):
            ending = (self._saved.read(request.key) or request).ending
            if ending is None:
                if _has_lapsed(request):
                    return Unknown(*asked, "it is too old to repeat safely", lapsed=True)
                try:
                    ending = await self._send(request)
                except OutcomeUnknown as unknown:
                    return Unknown(*asked, str(unknown.__cause__))
                # If this fails, the next `resume` gets the same answer from the server.
                with suppress(OSError):
                    if self._saved.read(request.key):
                        self._saved.write(request.model_copy(update={"ending": ending}))
        return Settled(*asked, ending.status, ending.code, ending.transaction)

    async def _send(self, request: SavedRequest) -> Ending:
        try:
            done = await self.client._transact(request.path, request.body, request.key)
        except Refusal as refusal:
            return Ending(status="refused", code=refusal.code, transaction=refusal.outcome)
        except Rejected as rejection:
            return Ending(status="rejected", code=rejection.code)
        return Ending(status="completed", transaction=done)


def _has_lapsed(request: SavedRequest) -> bool:
    """A store's order is remembered for good."""
    return request.path != ORDERS and time.time() - request.at_s > _REPEAT_FOR_S
