"""A method for each route of the HTTP API."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote

from pydantic import TypeAdapter

from twinstep.client.connection import Connection, location
from twinstep.client.outcomes import Balance, Outcome

PURCHASES = "/v1/purchases"
ORDERS = "/v1/orders"
REDEEM = "/v1/codes/redeem"
_BROADCASTS = "/v1/admin/broadcasts"
_OUTCOME = TypeAdapter(Outcome)
_BALANCES = TypeAdapter(dict[str, Balance])


class Client(Connection):
    """Use it in `async with`. Each call goes on trying for `patience_s`.

    A call that starts a transaction returns it completed, or raises Refusal, OutcomeUnknown or,
    if the request was turned away before it could start, Rejected. To renew the token,
    assign `token` or give `renew_token`.
    """

    async def buy(
        self,
        product: str,
        quantity: int = 1,
        *,
        expected_price: Mapping[str, int] | None = None,
        key: str | None = None,
    ) -> Outcome:
        body = purchase_body(product, quantity, expected_price)
        return await self._transact(PURCHASES, body, key)

    async def claim(self, inbox_id: str, *, key: str | None = None) -> Outcome:
        return await self._transact(claim_path(inbox_id), None, key)

    async def redeem(self, code: str, *, key: str | None = None) -> Outcome:
        """Send the code as the player typed it."""
        return await self._transact(REDEEM, {"code": code}, key)

    async def present_receipt(self, store: str, receipt: str) -> Outcome:
        """Credit an order that was paid in a store. A repeat is safe."""
        return await self._transact(ORDERS, {"store": store, "receipt": receipt}, None)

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
        return _OUTCOME.validate_python(await self.get(location(transaction_id)))

    async def wallet(self) -> dict[str, Balance]:
        return _BALANCES.validate_python((await self.get("/v1/me/wallet"))["balances"])

    async def inventory(self) -> dict[str, int]:
        """Every page of it."""
        pages = await self._pages("/v1/me/inventory")
        return {item: count for page in pages for item, count in page["items"].items()}

    async def products(self) -> list[dict[str, Any]]:
        """Every page of the shop, with what is left for this player."""
        return await self._entries("/v1/products")

    async def names(self) -> dict[str, dict[str, Any]]:
        """What each id is called, by section of the catalogue."""
        return dict(await self.get("/v1/names"))

    async def inbox(self) -> list[dict[str, Any]]:
        """Every page of it."""
        return await self._entries("/v1/me/inbox")

    async def history(self) -> list[dict[str, Any]]:
        """Every page of it, newest first."""
        return await self._entries("/v1/me/history")

    async def expiring(self) -> list[dict[str, Any]]:
        """Free currency that expires, by date. Every page of it."""
        return await self._entries("/v1/me/wallet/expiring")

    async def energies(self) -> dict[str, dict[str, Any]]:
        return dict((await self.get("/v1/me/energies"))["energies"])

    async def passes(self) -> dict[str, dict[str, Any]]:
        return dict((await self.get("/v1/me/passes"))["passes"])

    async def codes(self) -> list[dict[str, Any]]:
        """What this player has redeemed. Every page of it."""
        return await self._entries("/v1/me/codes")

    async def odds(self, lottery: str) -> dict[str, Any]:
        return dict(await self.get(f"/v1/lotteries/{quote(lottery, safe='')}/odds"))

    async def standing(self, lottery: str) -> dict[str, Any]:
        """Pity counts, or what is left in the box."""
        return dict(await self.get(f"/v1/me/lotteries/{quote(lottery, safe='')}"))

    async def state(self, kind: str) -> dict[str, dict[str, Any]]:
        """The data of each name, for a kind of state that is declared visible. Every page of it."""
        pages = await self._pages(f"/v1/me/state/{quote(kind, safe='')}")
        return {entry["name"]: entry["data"] for page in pages for entry in page["entries"]}

    async def get(self, path: str) -> Any:
        """The JSON of any route, such as `/v1/me/history?limit=10`."""
        return await self._ask("GET", path, self._effort())


def purchase_body(
    product: str, quantity: int, expected_price: Mapping[str, int] | None
) -> dict[str, Any]:
    price = {} if expected_price is None else {"expected_price": dict(expected_price)}
    return {"product": product, "quantity": quantity, **price}


def claim_path(inbox_id: str) -> str:
    return f"/v1/me/inbox/{quote(inbox_id, safe='')}/claim"


def _why(reason: str | None) -> dict[str, Any]:
    """An earlier server refuses the field, so it is sent only when it is set."""
    return {} if reason is None else {"reason": reason}


def _order_path(store: str, order: str) -> str:
    return f"/v1/admin/orders/{quote(store, safe='')}/{quote(order, safe='')}"
