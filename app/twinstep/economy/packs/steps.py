"""Credits a store's order once, whoever presents it, and hears of its refunds."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from datetime import datetime
from fractions import Fraction
from typing import Annotated, ClassVar

from pydantic import Field

from twinstep.core.codec import JsonObject
from twinstep.core.context import Context
from twinstep.core.payments import MAX_ORDER_LENGTH, ORDER_PATTERN, Money
from twinstep.core.rows import Key
from twinstep.core.steps import Applied, Outcome, Refused, Step, TableStep
from twinstep.economy.catalog import Catalog
from twinstep.economy.delivery import goods_reads
from twinstep.economy.energy.steps import GrantEnergy
from twinstep.economy.fields import Name
from twinstep.economy.inventory.steps import Grant
from twinstep.economy.limits.steps import CountLimit
from twinstep.economy.offers import Offer
from twinstep.economy.packs.counts import is_first_time, pack_counter, sandbox_counter
from twinstep.economy.packs.orders import (
    Notice,
    Order,
    PlayerOrder,
    Sale,
    StoreOrder,
    guard_names,
    link,
    order_name,
)
from twinstep.economy.packs.settling import Give, OrderStep
from twinstep.economy.passes.steps import ExtendPass
from twinstep.economy.rewards import Goods, Price
from twinstep.economy.wallet.model import SANDBOX_MONEY
from twinstep.economy.wallet.steps import Deposit

CREDITED = "order.credited"
ALREADY_REDEEMED = Refused("order_already_redeemed", "This store order has been credited before.")
SANDBOX_CAP = Refused("sandbox_cap_reached", "This player has had all the sandbox packs allowed.")
ORDER_CHANGED = Refused("order_changed", "The order was credited meanwhile.")

OrderId = Annotated[str, Field(pattern=ORDER_PATTERN, max_length=MAX_ORDER_LENGTH)]


class Redeem(TableStep):
    """Use up an order id. Verifying the order with its store is the caller's job."""

    action = "store.redeem"
    phases = ("consume",)
    admin_only = True
    store: Name
    order: OrderId

    @property
    def _name(self) -> str:
        return order_name(self.store, self.order)

    def reads(self, context: Context[Catalog]) -> Iterable[Key]:
        return [context.key(StoreOrder, self._name)]

    def apply(self, context: Context[Catalog]) -> Outcome:
        if context.find(StoreOrder, self._name):
            return ALREADY_REDEEMED
        context.put(StoreOrder(player=context.player, operation=context.operation), self._name)
        return Applied({"store": self.store, "order": self.order}, "store.redeemed")

    def undo(self, context: Context[Catalog], result: JsonObject) -> None:
        context.delete(StoreOrder, self._name)


class DeliveringStep(OrderStep):
    pack_offers: ClassVar[Callable[[str], tuple[Offer, Offer]]]
    """A pack's `acquire` and `first_time`. Each rulebook supplies its own, in a subclass."""
    other_ids: tuple[str, ...] = ()

    def reads(self, context: Context[Catalog]) -> Iterable[Key]:
        ids = self.order, *self.other_ids
        return [context.key(Order, name) for name in guard_names([self.store], ids)]

    def deliver(self, catalog: Catalog, order: Order) -> list[Step]:
        """The steps that give the pack. A refund can take back whatever is goods."""
        assert order.sale is not None
        always, once = type(self).pack_offers(order.sale.pack)
        steps = [*always.times(order.sale.quantity).acquire]
        steps += once.acquire if order.sale.first_time else []
        others = [step for step in steps if not goods_of(step, catalog)]
        paid = paid_goods(catalog, order.sale)
        goods = [each for each in (paid, *(goods_of(s, catalog) for s in steps)) if each]
        gives = [
            Give(store=self.store, order=self.order, goods=g, paid=g is paid, last=g is goods[-1])
            for g in goods
        ]
        order.withheld, order.irreversible = False, sorted({step.action for step in others})
        settling = self.settling(order) if not gives and (order.share or order.refunds) else []
        return [*gives, *settling, *others]


class Credit(DeliveringStep):
    """It is an acquire, so once the order's row is written the transaction only moves forward."""

    action = "order.credit"
    max_result_bytes = 4096
    formerly: tuple[str, ...] = ()
    pack: str
    catalog: str
    quantity: int = 1
    price: Money
    sandbox_cap: int | None = None
    """Set for a sandbox order."""
    paid_at: datetime | None = None
    consume_in: str | None = None

    @property
    def guards(self) -> list[str]:
        return guard_names([self.store, *self.formerly], [self.order, *self.other_ids])

    def _counters(self, catalog: Catalog) -> Iterator[CountLimit]:
        if self.sandbox_cap is not None:
            yield sandbox_counter(self.store, self.sandbox_cap, self.quantity)
        yield pack_counter(self.pack, "never", self.quantity)
        limit = catalog.packs[self.pack].limit
        if limit and limit.reset != "never":
            yield pack_counter(self.pack, limit.reset, self.quantity)

    def reads(self, context: Context[Catalog]) -> Iterable[Key]:
        yield from super().reads(context)
        yield from (context.key(StoreOrder, name) for name in self.guards)
        yield context.key(PlayerOrder, context.operation)
        if paid := context.catalog.packs[self.pack].paid:
            yield from Deposit(currency=paid.currency, amount=paid.amount).reads(context)
        always, once = type(self).pack_offers(self.pack)
        for counter in self._counters(context.catalog):
            yield from counter.reads(context)
        for step in (always + once).acquire:
            if goods := goods_of(step, context.catalog):
                yield from goods_reads(context, goods)

    def apply(self, context: Context[Catalog]) -> Outcome:
        if any(context.find(StoreOrder, name) for name in self.guards):
            return ALREADY_REDEEMED
        order = context.get(Order, self.name)
        order.sale = sale = self.sale(context, first_time=is_first_time(context, self.pack))
        for counter in self._counters(context.catalog):
            if isinstance(counter.apply(context), Refused):
                return SANDBOX_CAP
        # Under every name, or the studio's earlier code could redeem it again after a rollback.
        for name in self.guards:
            context.put(StoreOrder(player=context.player, operation=context.operation), name)
        link(context, order, self.store, self.order, self.other_ids)
        order.withheld, order.refunds = order.share == 1, []
        steps = self.settling(order) if order.withheld else self.deliver(context.catalog, order)
        context.put(order, self.name)
        context.put(PlayerOrder(store=self.store, order=self.order), context.operation)
        result = self.model_dump(
            include={"store", "order", "pack", "quantity", "consume_in"}, exclude_none=True
        )
        result |= {"price": asdict(self.price), "sandbox": sale.sandbox}
        return Applied(result | {"first_time": sale.first_time}, CREDITED, acquire=steps)

    def sale(self, context: Context[Catalog], *, first_time: bool) -> Sale:
        return Sale(
            player=context.player,
            operation=context.operation,
            at=context.accepted_at,
            pack=self.pack,
            catalog=self.catalog,
            quantity=self.quantity,
            price=self.price,
            redeemed_as=self.guards,
            has_currency=context.catalog.packs[self.pack].paid is not None,
            first_time=first_time,
            sandbox=self.sandbox_cap is not None,
            paid_at=self.paid_at,
        )


class Refund(DeliveringStep):
    """Keep the newest notice, and add the steps that make it so. It needs no order yet."""

    action = "order.refund"
    share: Fraction | None = None
    """None only links `other_ids`, under which a notice may be waiting."""
    at: datetime
    reason: str = ""

    def apply(self, context: Context[Catalog]) -> Outcome:
        order = context.get(Order, self.name)
        if order.same_as or (order.sale and order.sale.player != context.player):
            return ORDER_CHANGED
        if order.sale:
            link(context, order, self.store, self.order, self.other_ids)
            self._guard_other_ids(context, order.sale)
        if self.share is not None:
            said = self.model_dump(include={"at", "reason"})
            order.hear(Notice(share=self.share, operation=context.operation, **said))
        due = order.withheld and order.share < 1
        steps = self.deliver(context.catalog, order) if due else self.settling(order)
        context.put(order, self.name)
        return Applied({"share": str(order.share), "known": bool(order.sale)}, acquire=steps)

    def _guard_other_ids(self, context: Context[Catalog], sale: Sale) -> None:
        for name in guard_names([self.store], self.other_ids):
            if not context.find(StoreOrder, name):
                context.put(StoreOrder(player=sale.player, operation=sale.operation), name)
                sale.redeemed_as.append(name)


def paid_goods(catalog: Catalog, sale: Sale) -> Goods | None:
    """What cost nothing is free currency. A sandbox's is paid for in money that is not real."""
    paid = catalog.packs[sale.pack].paid
    if paid is None:
        return None
    money = SANDBOX_MONEY if sale.sandbox else sale.price.currency
    price = Price(amount=sale.price.amount, currency=money) if sale.price.amount else None
    return Goods(currency=paid.currency, amount=paid.amount * sale.quantity, price=price)


def goods_of(step: Step, catalog: Catalog) -> Goods | None:
    match step:
        case Grant():
            return Goods(item=step.item, count=step.count)
        case Deposit():
            return step.goods()
        case GrantEnergy() | ExtendPass():
            return step.goods(catalog)
    return None
