"""Credits paid orders and takes back refunds, alike for players, stores' notices and admins."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import timedelta
from fractions import Fraction

from twinstep.core.clock import to_datetime, to_us
from twinstep.core.codec import JsonObject
from twinstep.core.erasure import BeingErased, Erasure, erasure_key, erasure_of
from twinstep.core.errors import Misconfigured, Rejected, Unavailable
from twinstep.core.payments import Money, Payment, RefundNotice
from twinstep.core.plan import Plan
from twinstep.core.ports import Clock, Store
from twinstep.core.reading import read_row
from twinstep.core.transaction import TRANSACTIONS, Transaction, transaction_key
from twinstep.economy.fields import unknown
from twinstep.economy.packs.accounts import account_token, player_of_token
from twinstep.economy.packs.definitions import last_catalog, pack_of_product
from twinstep.economy.packs.held import HeldOrder, Reason, hold, release
from twinstep.economy.packs.orders import Notice, order_name
from twinstep.economy.packs.steps import (
    ALREADY_REDEEMED,
    CREDITED,
    ORDER_CHANGED,
    SANDBOX_CAP,
    Refund,
)
from twinstep.engine.accept import Options, Request
from twinstep.engine.executor import UNKNOWN, Executor
from twinstep.shop.order_book import OrderFacts, read_order, transaction_behind
from twinstep.shop.rules import Rulebook
from twinstep.shop.versions import CatalogVersions

__all__ = ["HeldOrder", "Payments"]

NOBODY = ""
"""The player of a refund whose order has not come."""
_SHARED_ATTEMPTS = 4
_TRIES = 4
_OVERTAKEN = (ALREADY_REDEEMED.code, ORDER_CHANGED.code, "expired", "cancelled")
_log = logging.getLogger(__name__)


class Payments:
    """Whatever `credit` and `refund` return is durable, and both are safe to repeat.

    They raise Unavailable if the outcome is unknown, and Rejected if nothing was credited or taken.

    An order that must be consumed commits only once SQS has its message. That message's late copy
    awaits each function in `after_credit` with the data of `order.credited`, and is deleted only
    once they have returned. So each is called at least once, and must be idempotent. A repeat of a
    credited order sends no message, and calls none of them.
    """

    def __init__(
        self, executor: Executor, versions: CatalogVersions, store: Store, clock: Clock
    ) -> None:
        self.after_credit: list[Callable[[JsonObject], Awaitable[None]]] = []
        self._executor = executor
        self._versions = versions
        self._store = store
        self._clock = clock

    async def credit(
        self, payment: Payment, player: str | None, *, options: Options
    ) -> Transaction | HeldOrder:
        """The transaction that credits the order, or the order as it is kept for an operator.

        `player` presents it. A store's notice has none, and goes by whom the payment is bound to.
        The transaction is refused only if a sandbox order is past its cap. Another player's order
        is Rejected with `order_already_redeemed` or `order_of_another_player`.
        """
        owner = await self._owner(payment, player)
        options, deadline = options if player else _at_once(options), _deadline(options)
        if payment.consume_in:
            options = replace(options, hedge_first=True)
        name = order_name(payment.store, payment.order)
        # Those who come together share one transaction, so that none of them is shown a refusal.
        shared = [_request(owner or NOBODY, "credit", name, n) for n in range(_SHARED_ATTEMPTS)]
        records = [transaction_key(request.transaction_id) for request in shared]
        erased = erasure_key(owner or NOBODY)
        for _ in range(_TRIES):
            facts = await read_order(
                self._store, self._rules.catalog, payment.store, payment.ids, [*records, erased]
            )
            if facts.guard:
                return await self._repeat(payment, player, facts, options)
            if owner is None or player not in (None, owner):
                return await self._not_theirs(payment, player, owner)
            erasure = erasure_of(facts.rows.get(erased))
            plan = await self._plan_unless_erased(payment, player, owner, erasure)
            if isinstance(plan, HeldOrder):
                return plan
            open_attempts = (
                request
                for request, key in zip(shared, records, strict=True)
                if key not in facts.rows or not TRANSACTIONS.decode(facts.rows[key].data).final
            )
            request = next(open_attempts, _request(owner, "credit", name, self._clock.now_us()))
            done = await self._submit(request, plan, options, deadline)
            if not done.refusal or done.refusal == SANDBOX_CAP:
                if done.started and facts.held:
                    await release(self._store, facts.held)
                return done
            if done.refusal.code not in _OVERTAKEN:
                detail = f"A step of its pack refused with {done.refusal.code}."
                return await self._hold(replace(payment, player=owner), "undeliverable", detail)
        raise Unavailable(UNKNOWN)

    async def refund(self, notice: RefundNotice, *, options: Options) -> Transaction:
        """The transaction that makes the newest notice so. The order need not have come yet."""
        deadline = _deadline(options)
        heard = Notice(share=notice.share, at=notice.at, operation="")
        for _ in range(_TRIES):
            facts = await self.find(notice.store, notice.order, *notice.other_ids)
            if facts.order.notice and not heard.supersedes(facts.order.notice):
                return await self._behind(facts.order.notice.operation, facts)
            step = Refund(
                store=notice.store,
                order=facts.id,
                other_ids=notice.other_ids,
                share=notice.share,
                at=notice.at,
                reason=notice.reason,
            )
            done = await self._amend(facts, step, options, deadline)
            if not done.refusal or done.refusal.code not in _OVERTAKEN:
                return done
        raise Unavailable(UNKNOWN)

    async def credit_as_admin(
        self,
        player: str,
        store: str,
        order: str,
        pack: str,
        quantity: int | None = None,
        price: Money | None = None,
        *,
        sandbox: bool = False,
        options: Options,
    ) -> Transaction | HeldOrder:
        """It also finishes a held order, with what its store said of anything that is left out."""
        facts = await self._find_for_admin(store, order)
        known = (
            HeldOrder.of(facts.held).payment if facts.held else Payment(store=store, order=order)
        )
        payment = replace(
            known,
            pack=pack,
            quantity=quantity or known.quantity,
            price=price or known.price,
            sandbox=sandbox or known.sandbox,
            player=None,
            account_token=None,
        )
        return await self.credit(payment, player, options=options)

    async def refund_as_admin(
        self, store: str, order: str, share: Fraction, reason: str, *, options: Options
    ) -> Transaction:
        """An admin's word is newer than any notice so far, whatever the store's clock said."""
        last = (await self._find_for_admin(store, order)).order.notice
        at = to_datetime(self._clock.now_us())
        if last:
            at = last.at if last.share == share else max(at, last.at + timedelta(microseconds=1))
        notice = RefundNotice(store=store, order=order, share=share, at=at, reason=reason)
        return await self.refund(notice, options=options)

    async def find(self, store: str, *ids: str) -> OrderFacts:
        """What is known of the order with any of these ids, which may be nothing."""
        return await read_order(self._store, self._rules.catalog, store, ids)

    async def on_final(self, transaction: Transaction) -> None:
        """For the late copy that publishes a transaction's events."""
        first = transaction.steps[0] if transaction.steps else None
        if first and first.event == CREDITED and first.status == "applied":
            for make_sure in self.after_credit:
                await make_sure(first.result)

    @property
    def _rules(self) -> Rulebook:
        if not hasattr(self._versions, "current"):
            raise Misconfigured("set TWINSTEP_CATALOG in every process that handles orders")
        return self._versions.current

    async def _find_for_admin(self, store: str, order: str) -> OrderFacts:
        """A misspelt store would be a second name under which to credit the same order."""
        facts, stores = await self.find(store, order), self._rules.catalog.stores
        if store not in stores and not (facts.guard or facts.held):
            raise Rejected("store_not_found", unknown("store", store, stores))
        return facts

    async def _owner(self, payment: Payment, player: str | None) -> str | None:
        if payment.player or not payment.account_token:
            return payment.player or player
        if player and payment.account_token.lower() == account_token(player):
            return player
        return await player_of_token(self._store, payment.account_token)

    async def _not_theirs(
        self, payment: Payment, player: str | None, owner: str | None
    ) -> HeldOrder:
        if owner is None:
            held = await self._hold(payment, "unknown_player", "It is bound to no known player.")
            if player is None:
                return held
        raise Rejected("order_of_another_player", "This order was made for another player.")

    async def _repeat(
        self, payment: Payment, player: str | None, facts: OrderFacts, options: Options
    ) -> Transaction:
        assert facts.guard is not None
        if player not in (None, facts.guard.player):
            raise Rejected(ALREADY_REDEEMED.code, ALREADY_REDEEMED.detail)
        if facts.unlinked:  # An admin credited it, and knew fewer of its ids than its store does.
            now = to_datetime(self._clock.now_us())
            step = Refund(store=payment.store, order=facts.id, other_ids=payment.ids, at=now)
            await self._amend(facts, step, options, _deadline(options))
        first = await self._behind(facts.guard.operation, facts)
        if first.refusal:  # A `store.redeem` is being undone, which will free the order.
            raise Unavailable(UNKNOWN)
        if facts.held:
            await release(self._store, facts.held)
        return first

    async def _plan_unless_erased(
        self, payment: Payment, player: str | None, owner: str, erasure: Erasure | None
    ) -> Plan | HeldOrder:
        """A notice of what was paid before an erasure must not bring the id back."""
        if erasure and erasure.alias:
            raise BeingErased
        paid_at_us = to_us(payment.paid_at) if payment.paid_at else 0
        if erasure and not player and erasure.covers(paid_at_us):
            unbound = replace(payment, player=None, account_token=None)
            return await self._hold(unbound, "unknown_player", "Its player has been erased.")
        return await self._plan(replace(payment, player=owner))

    async def _plan(self, payment: Payment) -> Plan | HeldOrder:
        current, pack = self._rules, payment.pack
        if not pack and payment.product:
            pack = await pack_of_product(
                self._store, current.catalog, payment.store, payment.product
            )
        version: str | None = current.version
        if pack not in current.catalog.packs:
            version = await last_catalog(self._store, pack) if pack else None
        if not pack or not version:
            return await self._hold(payment, "unknown_pack", "No catalogue has had its pack.")
        try:
            return (await self._versions.get(version)).credit(payment, pack, current.catalog)
        except Rejected as rejection:
            return await self._hold(payment, "undeliverable", str(rejection))

    async def _hold(self, payment: Payment, reason: Reason, detail: str) -> HeldOrder:
        now = to_datetime(self._clock.now_us())
        held = HeldOrder(payment=payment, reason=reason, detail=detail, at=now)
        await hold(self._store, held)
        # Not its id, which for Google is the receipt.
        _log.warning("an order from %s is held for an operator: %s", payment.store, reason)
        return held

    async def _amend(
        self, facts: OrderFacts, step: Refund, options: Options, deadline: float
    ) -> Transaction:
        sale, player = facts.order.sale, _player_of(facts)
        await self._require_not_erased(player, step, facts)
        # The step itself changes nothing twice, so each try can have a key of its own.
        request = _request(player, "refund", step.model_dump_json(), self._clock.now_us())
        plan = Plan(sale.catalog if sale else self._rules.version, acquire=[step])
        return await self._submit(request, plan, _at_once(options), deadline)

    async def _require_not_erased(self, player: str, step: Refund, facts: OrderFacts) -> None:
        """The order may have gone to an alias since it was read, and even a refusal is stored."""
        key = erasure_key(player)
        erasure = erasure_of(await read_row(self._store, key))
        if erasure and (
            erasure.alias or _player_of(await self.find(step.store, facts.id)) != player
        ):
            raise BeingErased

    async def _submit(
        self, request: Request, plan: Plan, options: Options, deadline: float
    ) -> Transaction:
        in_time = replace(options, deadline_s=deadline - asyncio.get_running_loop().time())
        done = await self._executor.submit(request, lambda: plan, in_time)
        # One that has not started could yet expire, and a store that was answered never asks again.
        if options == _at_once(options) and not (done.started or done.final):
            raise Unavailable(UNKNOWN)
        return done

    async def _behind(self, operation: str, facts: OrderFacts) -> Transaction:
        player = facts.guard.player if facts.guard else NOBODY
        return await transaction_behind(self._store, operation, player)


def _request(player: str, verb: str, subject: str, attempt: int) -> Request:
    # No Idempotency-Key can hold a line break, so no admin can use one of these up.
    return Request(player, f"{verb}\n{subject}\n{attempt}", {verb: subject}, admin=True)


def _player_of(facts: OrderFacts) -> str:
    named = facts.order.sale or facts.guard
    return named.player if named else NOBODY


def _at_once(options: Options) -> Options:
    return replace(options, mode="hedged", respond_async=False)


def _deadline(options: Options) -> float:
    return asyncio.get_running_loop().time() + options.deadline_s
