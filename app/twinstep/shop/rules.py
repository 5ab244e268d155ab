"""Turns requests into plans, under one version of the catalogue."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from hashlib import sha256

from pydantic import ValidationError

from twinstep.catalog.steps import (
    mechanics_problems,
    offer_of,
    offer_problems,
    step_kinds,
    step_problems,
)
from twinstep.core.codec import JsonObject
from twinstep.core.errors import Misconfigured, Rejected
from twinstep.core.limits import MAX_AMOUNT, MAX_QUANTITY, MAX_STEPS
from twinstep.core.payments import Money, Payment
from twinstep.core.plan import Plan
from twinstep.core.services import Service, ServiceCaller
from twinstep.core.steps import Applied, Refused, RemoteStep, Step
from twinstep.economy.catalog import Catalog, Product
from twinstep.economy.fields import dotted, unknown
from twinstep.economy.first_of.prices import expecting
from twinstep.economy.inbox.broadcasts import Broadcast
from twinstep.economy.inbox.steps import NOT_IN_INBOX, Claim
from twinstep.economy.lottery.odds import OddsTable
from twinstep.economy.mechanics import BUILT_IN_ACTIONS, INTERNAL_STEPS
from twinstep.economy.offers import ExpectedPrice, Offer
from twinstep.economy.packs.model import Storefront
from twinstep.economy.packs.steps import Credit, Refund
from twinstep.economy.step_up.steps import ChooseStage
from twinstep.shop.publicity import Publicity


def document_of(catalog: Catalog) -> bytes:
    return catalog.model_dump_json(exclude_defaults=True).encode()


def digest(document: bytes) -> str:
    return sha256(document).hexdigest()[:16]


class Rulebook:
    def __init__(
        self,
        catalog: Catalog,
        custom_steps: Sequence[type[Step]],
        caller: ServiceCaller,
        services: Mapping[str, Service] | None = None,
    ) -> None:
        """`services` stands in for the catalogue's own `actions`."""
        self.catalog = catalog
        self.document = document_of(catalog)
        self.version = digest(self.document)
        self.odds_tables = {name: OddsTable(name, each) for name, each in catalog.lotteries.items()}
        self.publicity = Publicity(catalog)
        # Built on first use: a worker may lack a step that only some other product needs.
        self.offers = cache(self._offers)

        class ChooseOwnStage(ChooseStage):
            offers = staticmethod(self.offers)

        self.pack_offers = cache(self._pack_offers)

        class CreditOwnPack(Credit):
            pack_offers = staticmethod(self.pack_offers)

        class RefundOwnPack(Refund):
            pack_offers = staticmethod(self.pack_offers)

        served = catalog.actions if services is None else services
        runnable = step_kinds(custom_steps, served, caller)
        # An action that only this process's catalogue has may be run, but not added to a plan.
        foreign = served.keys() - catalog.actions.keys() - {kind.action for kind in custom_steps}
        self._writable = {name: kind for name, kind in runnable.items() if name not in foreign}
        self._kinds = {**runnable, **{kind.action: kind for kind in INTERNAL_STEPS}}
        self._kinds |= {k.action: k for k in (ChooseOwnStage, CreditOwnPack, RefundOwnPack)}

    def step(self, action: str, arguments: JsonObject) -> Step:
        if action not in self._kinds:
            raise Misconfigured(
                f"this process has no step {action!r}: give it the app or catalogue that does"
            )
        return self._kinds[action].model_validate(arguments)

    def check_follow_ups(self, parent: Step, outcome: Applied) -> None:
        # A built-in step takes its follow-ups from the catalogue, which has been checked.
        if parent.action in BUILT_IN_ACTIONS or not (outcome.consume or outcome.acquire):
            return
        for problem in self._follow_up_problems(parent, outcome):
            raise Misconfigured(f"{parent.action} added a step that cannot run: {problem}")

    def _follow_up_problems(self, parent: Step, outcome: Applied) -> Iterator[str]:
        for step in (*outcome.consume, *outcome.acquire):
            if not isinstance(step, Step) or not hasattr(step, "action"):
                yield f"{step!r} is not an instance of a step with an action"
        # A studio's Python may add any step of its own, even one that no product may name.
        served = parent.action in self.catalog.actions
        consume, acquire = (
            [
                step.arguments() | {"action": step.action}
                for step in steps
                if served or step.action in BUILT_IN_ACTIONS or step.action not in self._writable
            ]
            for steps in (outcome.consume, outcome.acquire)
        )
        kinds, admin = self._writable, parent.admin_only
        for at, message in step_problems(consume, acquire, kinds, self.catalog, admin=admin):
            yield f"{dotted(at)}: {message}"
        # Others may be acquired before a follow-up, so none is checked as if it came first.
        added = Offer(acquire=[parent]) + offer_of(consume, acquire, self.step)
        yield from mechanics_problems(added, self.catalog)

    def purchase(
        self, product: str, quantity: int, expected_price: ExpectedPrice | None, now: datetime
    ) -> Plan:
        """A player's own, to whom a secret product is as unknown as any other."""
        found = self.catalog.products.get(product)
        if found and (found.hidden or not self.catalog.is_announced(found, now)):
            raise _no_product(product)
        return self.any_product(product, quantity, expected_price, now)

    def any_product(
        self, product: str, quantity: int, expected_price: ExpectedPrice | None, now: datetime
    ) -> Plan:
        found = self.catalog.products.get(product)
        if found is None:
            raise _no_product(product)
        most = MAX_STEPS if found.step_up else MAX_QUANTITY
        if not 1 <= quantity <= most:
            raise Rejected("invalid_request", f"The quantity must be from 1 to {most}.")
        own, stages = self.offers(product)
        offer = own.times(quantity)
        if quantity > 1:
            self._check(offer)
            _check_refusable_once(own, stages, quantity)
            # Which stages it will be is not known yet, so the largest must fit every time.
            for stage in stages:
                self._check(offer + Offer([*stage.consume] * quantity, [*stage.acquire] * quantity))
        refusal = self.sale_refusal(found, now)
        if stages:
            choice = {"product": product, "quantity": quantity, "expected_price": expected_price}
            offer += Offer([self.step(ChooseStage.action, choice)])
        elif isinstance(priced := expecting(offer, expected_price), Refused):
            refusal = refusal or priced
        else:
            offer = priced
        return Plan(self.version, offer.consume, offer.acquire, product, refusal)

    def admin(
        self, consume: list[JsonObject], acquire: list[JsonObject], now: datetime | None = None
    ) -> Plan:
        for at, message in step_problems(
            consume, acquire, self._writable, self.catalog, admin=True
        ):
            raise Rejected("invalid_request", f"{dotted(at)}: {message}")
        offer = offer_of(consume, acquire, self.step)
        self._check(offer, now)
        return Plan(self.version, offer.consume, offer.acquire)

    def claim(self, inbox_id: str, broadcast: Broadcast | None = None) -> Plan:
        if broadcast and not broadcast.withdrawn_at:
            return Plan(self.version, acquire=[Claim(id=inbox_id, broadcast=broadcast.for_claim())])
        try:
            return Plan(self.version, acquire=[Claim(id=inbox_id)])
        except ValidationError:
            return Plan(self.version, refusal=NOT_IN_INBOX)

    def credit(self, payment: Payment, pack: str, current: Catalog) -> Plan:
        """The pack is this catalogue's, which may be an old one. The store is as it is now."""
        found, quantity = self.catalog.packs[pack], payment.quantity
        listed = Money(found.price.amount * quantity, found.price.currency)
        price = payment.price or listed
        if payment.sandbox and not price.amount:  # Its currency must pass for paid all the same.
            price = listed
        units = found.paid.amount * quantity if found.paid else 0
        if quantity > MAX_QUANTITY or max(price.amount, units) > MAX_AMOUNT:
            raise Rejected("invalid_request", "The quantity is too large.")
        always, once = self.pack_offers(pack)
        self._check(always.times(quantity) + once)
        seller = (self.catalog.stores | current.stores).get(payment.store, Storefront())
        step = Credit(
            store=payment.store,
            order=payment.order,
            other_ids=payment.ids[1:],
            formerly=seller.formerly,
            pack=pack,
            catalog=self.version,
            quantity=quantity,
            price=price,
            sandbox_cap=seller.sandbox_cap if payment.sandbox else None,
            paid_at=payment.paid_at,
            consume_in=payment.consume_in,
        )
        return Plan(self.version, acquire=[step])

    def sale_refusal(self, product: Product, now: datetime) -> Refused | None:
        if product.starts_at and now < self.catalog.instant(product.starts_at):
            return Refused("sale_not_started", "It is not on sale yet.")
        if product.ends_at and now >= self.catalog.instant(product.ends_at):
            return Refused("sale_ended", "It is no longer on sale.")
        return None

    def _offers(self, product: str) -> tuple[Offer, Sequence[Offer]]:
        """A product's own steps, and those of each of its stages."""
        found = self.catalog.products[product]
        parts = found, *found.stages.values()
        own, *stages = (offer_of(part.consume, part.acquire, self.step) for part in parts)
        return own, stages

    def _pack_offers(self, pack: str) -> tuple[Offer, Offer]:
        found = self.catalog.packs[pack]
        return offer_of((), found.acquire, self.step), offer_of((), found.first_time, self.step)

    def _check(self, offer: Offer, now: datetime | None = None) -> None:
        for problem in offer_problems(offer, self.catalog, now):
            raise Rejected("invalid_request", problem)


def _no_product(product: str) -> Rejected:
    return Rejected("product_not_found", unknown("product", product, ()))


def _check_refusable_once(own: Offer, stages: Sequence[Offer], quantity: int) -> None:
    """A service may refuse the first acquire. Its refusal of a repeat could never be refunded."""
    if own.acquire:
        repeats = own.acquire[0].times(quantity)[1:]
    else:
        repeats = [step for stage in stages for step in stage.acquire[:1]]
    if any(isinstance(step, RemoteStep) for step in repeats):
        raise Rejected("invalid_request", "Another service delivers it, so buy one at a time.")
