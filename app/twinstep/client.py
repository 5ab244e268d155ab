"""A client of the HTTP API that does what every client must, so that nothing is bought twice."""

import asyncio
import random
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from typing import Any, Literal, Self
from urllib.parse import quote, urlencode

import aiohttp
import orjson
from pydantic import TypeAdapter, ValidationError

from twinstep.core.errors import Rejected, TwinstepError, Unavailable

__all__ = ["Balance", "Client", "Outcome", "OutcomeUnknown", "Prize", "Refusal"]

_FIRST_PAUSE_S = 0.1
_LONGEST_PAUSE_S = 2
# Longer than the server's own deadline, so that its 202 or 503 comes first.
_TRY_TIMEOUT_S = 30
# The server gives these before it looks the key up.
_TOKEN_CODES = ("invalid_token", "scope_missing")
_BROADCASTS = "/v1/admin/broadcasts"


@dataclass(frozen=True, slots=True)
class Prize:
    item: str
    count: int
    tier: str


@dataclass(frozen=True, slots=True)
class Balance:
    free: int
    paid: int
    total: int
    debt: int = 0


@dataclass(frozen=True, slots=True)
class Outcome:
    """A transaction, as its player sees it."""

    id: str
    status: Literal["pending", "completed", "refused"]
    steps: list[dict[str, Any]]
    prizes: list[Prize]
    product: str | None = None
    code: str | None = None


class Refusal(TwinstepError):
    """The transaction is final, and nothing was charged. `code` says why."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(f"refused: {outcome.code}")
        self.code = outcome.code
        self.outcome = outcome


class OutcomeUnknown(Unavailable):
    """It may have been charged. Make the same call again with this `key` to find out."""

    def __init__(self, key: str, why: str) -> None:
        super().__init__(f"the outcome is unknown ({why}): try again with key={key!r}")
        self.key = key


_OUTCOME = TypeAdapter(Outcome)
_BALANCES = TypeAdapter(dict[str, Balance])


@dataclass
class _Effort:
    """One call's tries."""

    deadline_s: float
    pause_s: float = _FIRST_PAUSE_S
    may_have_started: bool = False

    async def pause(self, why: str, at_least_s: float = 0) -> None:
        wait_s = at_least_s + random.uniform(self.pause_s / 2, self.pause_s)
        if asyncio.get_running_loop().time() + wait_s > self.deadline_s:
            raise Unavailable(why)
        await asyncio.sleep(wait_s)
        self.pause_s = min(2 * self.pause_s, _LONGEST_PAUSE_S)


class Client:
    """Use it in `async with`. Each call goes on trying for `patience_s`.

    A call that starts a transaction returns it completed, or raises Refusal, OutcomeUnknown or,
    if the request was turned away before it could start, Rejected. Assign `token` to renew it.
    """

    def __init__(self, url: str, token: str, *, patience_s: float = 60) -> None:
        self.token = token
        self._url = url.rstrip("/")
        self._patience_s = patience_s

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_TRY_TIMEOUT_S))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def buy(
        self,
        product: str,
        quantity: int = 1,
        *,
        expected_price: Mapping[str, int] | None = None,
        key: str | None = None,
    ) -> Outcome:
        body: dict[str, Any] = {"product": product, "quantity": quantity}
        if expected_price is not None:
            body["expected_price"] = dict(expected_price)
        return await self._transact("/v1/purchases", body, key)

    async def claim(self, inbox_id: str, *, key: str | None = None) -> Outcome:
        return await self._transact(f"/v1/me/inbox/{quote(inbox_id, safe='')}/claim", None, key)

    async def run(
        self,
        player: str,
        *,
        consume: Sequence[Mapping[str, Any]] = (),
        acquire: Sequence[Mapping[str, Any]] = (),
        key: str | None = None,
        reason: str | None = None,
    ) -> Outcome:
        """Any steps for any player. It needs an admin's token."""
        body = {
            "player": player,
            "consume": [*map(dict, consume)],
            "acquire": [*map(dict, acquire)],
        }
        return await self._transact("/v1/admin/transactions", body | _why(reason), key)

    async def send_gift(
        self,
        player: str,
        rewards: Sequence[Mapping[str, Any]],
        message: str = "",
        *,
        key: str | None = None,
        reason: str | None = None,
    ) -> Outcome:
        """Put it in the player's inbox. The `support` role may, within its cap."""
        gift = {"action": "inbox.send", "rewards": [*map(dict, rewards)], "message": message}
        return await self.run(player, acquire=[gift], key=key, reason=reason)

    async def broadcast(
        self,
        rewards: Sequence[Mapping[str, Any]],
        message: str = "",
        *,
        expires_at: datetime,
        key: str | None = None,
        reason: str | None = None,
    ) -> dict[str, Any]:
        """Put a gift in every inbox. With no `key`, the same arguments are the same broadcast."""
        body = {"rewards": [*map(dict, rewards)], "message": message}
        more = {"expires_at": expires_at.isoformat(), **_why(reason)}
        return dict(await self._ask("POST", _BROADCASTS, self._effort(), body | more, key))

    async def withdraw_broadcast(self, broadcast_id: str, *, reason: str | None = None) -> None:
        path = f"{_BROADCASTS}/{quote(broadcast_id, safe='')}/withdraw"
        await self._ask("POST", path, self._effort(), _why(reason))

    async def broadcasts(self) -> list[dict[str, Any]]:
        """Those that are live or under 30 days old, newest first. It needs a token for staff."""
        return await self._entries(_BROADCASTS)

    async def staff_log(
        self, *, since: datetime, until: datetime | None = None
    ) -> list[dict[str, Any]]:
        """Every act of staff in that time, newest first. It needs a token for staff."""
        times = {"since": since, "until": until}
        query = {name: moment.isoformat() for name, moment in times.items() if moment}
        return await self._entries("/v1/admin/log", **query)

    async def draws(self, player: str | None = None) -> list[dict[str, Any]]:
        """All of this player's, newest first. Staff may name another."""
        whose = "me" if player is None else f"admin/players/{quote(player, safe='')}"
        return await self._entries(f"/v1/{whose}/draws")

    async def credit_order(
        self,
        player: str,
        store: str,
        order: str,
        pack: str,
        quantity: int | None = None,
        *,
        price: Mapping[str, Any] | None = None,
        sandbox: bool = False,
        reason: str | None = None,
    ) -> Outcome:
        """Credit an order that you have verified. It needs an admin's token. A repeat is safe."""
        body = {"player": player, "store": store, "order": order, "pack": pack}
        more = {"quantity": quantity, "price": price and dict(price), "sandbox": sandbox}
        return await self._transact("/v1/admin/orders", body | more | _why(reason), None)

    async def refund_order(
        self, store: str, order: str, reason: str, *, percent: float = 100
    ) -> Outcome:
        """Take back what an order gave. `percent` is the total refunded, so 0 is a reversal."""
        body = {"reason": reason, "percent": percent}
        return await self._transact(f"{_order_path(store, order)}/refund", body, None)

    async def order(self, store: str, order: str) -> dict[str, Any]:
        """What became of anyone's order. It needs an admin's token."""
        return dict(await self.get(_order_path(store, order)))

    async def orders(self) -> list[dict[str, Any]]:
        """This player's, newest first. Every page of them."""
        return await self._entries("/v1/me/orders")

    async def packs(self) -> dict[str, Any]:
        """The `account_token` to hand to a store, and every page of the `entries`."""
        pages = await self._pages("/v1/packs")
        entries = [entry for page in pages for entry in page["entries"]]
        return {"account_token": pages[0]["account_token"], "entries": entries}

    async def transaction(self, transaction_id: str) -> Outcome:
        """The transaction as it stands now, whatever its status."""
        return _OUTCOME.validate_python(await self.get(_location(transaction_id)))

    async def wallet(self) -> dict[str, Balance]:
        return _BALANCES.validate_python((await self.get("/v1/me/wallet"))["balances"])

    async def inventory(self) -> dict[str, int]:
        """Every page of it."""
        pages = await self._pages("/v1/me/inventory")
        return {item: count for page in pages for item, count in page["items"].items()}

    async def state(self, kind: str) -> dict[str, dict[str, Any]]:
        """The data of each name, for a kind of state that is declared visible. Every page of it."""
        pages = await self._pages(f"/v1/me/state/{quote(kind, safe='')}")
        return {entry["name"]: entry["data"] for page in pages for entry in page["entries"]}

    async def get(self, path: str) -> Any:
        """The JSON of any other route, such as `/v1/products`."""
        return await self._ask("GET", path, self._effort())

    async def _entries(self, path: str, **query: str) -> list[dict[str, Any]]:
        return [entry for page in await self._pages(path, **query) for entry in page["entries"]]

    async def _pages(self, path: str, **query: str) -> list[Any]:
        pages = [await self.get(f"{path}?{urlencode(query)}" if query else path)]
        while cursor := pages[-1]["next"]:
            pages.append(await self.get(f"{path}?{urlencode(query | {'cursor': cursor})}"))
        return pages

    def _effort(self) -> _Effort:
        return _Effort(asyncio.get_running_loop().time() + self._patience_s)

    async def _transact(self, path: str, body: object, key: str | None) -> Outcome:
        may_be_repeat = key is not None
        key = str(uuid.uuid4()) if key is None else key
        effort = self._effort()
        try:
            outcome = _OUTCOME.validate_python(await self._ask("POST", path, effort, body, key))
            effort.may_have_started = True
            while outcome.status == "pending":
                await effort.pause("it is still pending")
                polled = await self._ask("GET", _location(outcome.id), effort)
                outcome = _OUTCOME.validate_python(polled)
        except Rejected as error:
            # An expired token says nothing about earlier tries, in this call or an earlier one.
            if effort.may_have_started or (may_be_repeat and error.code in _TOKEN_CODES):
                raise OutcomeUnknown(key, str(error)) from error
            raise
        except (Unavailable, ValidationError) as error:
            raise OutcomeUnknown(key, str(error)) from error
        if outcome.status == "refused":
            raise Refusal(outcome)
        return outcome

    async def _ask(
        self, method: str, path: str, effort: _Effort, body: object = None, key: str | None = None
    ) -> Any:
        while True:
            headers = {"Authorization": f"Bearer {self.token}"}
            if key is not None:
                headers["Idempotency-Key"] = key
            try:
                async with self._session.request(
                    method, self._url + path, json=body, headers=headers
                ) as response:
                    content = await response.read()
            except (
                aiohttp.ClientConnectionError,
                aiohttp.ClientPayloadError,
                aiohttp.ClientResponseError,
                TimeoutError,
            ) as lost:
                effort.may_have_started = True
                await effort.pause(f"no answer: {lost!r}")
                continue
            if response.status != HTTPStatus.TOO_MANY_REQUESTS and response.status < 500:
                return _read(response, content)
            effort.may_have_started |= response.status >= 500
            retry_after = response.headers.get("Retry-After", "")
            wait_s = int(retry_after) if retry_after.isdecimal() else 0
            await effort.pause(f"HTTP {response.status}", wait_s)


def _why(reason: str | None) -> dict[str, Any]:
    """An earlier server refuses the field, so it is sent only when it is set."""
    return {} if reason is None else {"reason": reason}


def _location(transaction_id: str) -> str:
    return f"/v1/transactions/{quote(transaction_id, safe='')}"


def _order_path(store: str, order: str) -> str:
    return f"/v1/admin/orders/{quote(store, safe='')}/{quote(order, safe='')}"


def _read(response: aiohttp.ClientResponse, content: bytes) -> Any:
    with suppress(orjson.JSONDecodeError):
        match response.content_type, orjson.loads(content):
            case "application/problem+json", {"transaction": transaction}:
                return transaction
            case "application/problem+json", {"code": code, "detail": detail}:
                raise Rejected(code, detail)
            case "application/json", answer if response.ok:
                return answer
    raise Unavailable(f"HTTP {response.status}, cut short or from something other than Twinstep")
