"""The three ways to start a transaction: a purchase, an inbox claim and an admin's own steps."""

from dataclasses import replace

from twinstep.core.clock import timed, to_datetime
from twinstep.core.codec import JsonObject
from twinstep.core.gift_cap import GiftCap
from twinstep.core.plan import Plan
from twinstep.core.ports import Clock
from twinstep.core.transaction import Transaction
from twinstep.economy.inbox.broadcasts import Broadcasts
from twinstep.economy.inbox.mechanic import gift_totals
from twinstep.economy.offers import ExpectedPrice
from twinstep.engine.accept import Options, Request
from twinstep.engine.executor import Executor
from twinstep.shop.versions import CatalogVersions


class Orders:
    """A digest of each request's `body` is stored, so its shape must never change."""

    def __init__(
        self, executor: Executor, versions: CatalogVersions, clock: Clock, broadcasts: Broadcasts
    ) -> None:
        self._executor = executor
        self._versions = versions
        self._clock = clock
        self._broadcasts = broadcasts

    async def purchase(
        self,
        player: str,
        key: str,
        product: str,
        quantity: int = 1,
        expected_price: ExpectedPrice | None = None,
        *,
        options: Options,
    ) -> Transaction:
        def plan() -> Plan:
            now = to_datetime(self._clock.now_us())
            return self._versions.current.purchase(product, quantity, expected_price, now)

        body = {"product": product, "quantity": quantity, "expected_price": expected_price}
        return await self._executor.submit(Request(player, key, body), plan, options)

    async def claim(self, player: str, key: str, entry: str, *, options: Options) -> Transaction:
        request = Request(player, key, {"claim": entry})
        broadcast, took_s = await timed(self._broadcasts.find(entry))
        options = replace(options, deadline_s=options.deadline_s - took_s)
        return await self._executor.submit(
            request, lambda: self._versions.current.claim(entry, broadcast), options
        )

    async def admin_purchase(
        self, player: str, key: str, product: str, *, options: Options
    ) -> Transaction:
        """One of any product for a player, even of a secret one."""

        def plan() -> Plan:
            now = to_datetime(self._clock.now_us())
            return self._versions.current.any_product(product, 1, None, now)

        request = Request(player, key, {"product": product}, admin=True)
        return await self._executor.submit(request, plan, options)

    async def admin(
        self,
        player: str,
        key: str,
        consume: list[JsonObject],
        acquire: list[JsonObject],
        *,
        options: Options,
        gift_cap: GiftCap | None = None,
    ) -> Transaction:
        def plan() -> Plan:
            now = to_datetime(self._clock.now_us())
            planned = self._versions.current.admin(consume, acquire, now)
            if gift_cap:
                gift_cap.check(gift_totals(planned.acquire))
            return planned

        request = Request(player, key, {"consume": consume, "acquire": acquire}, admin=True)
        return await self._executor.submit(request, plan, options)
