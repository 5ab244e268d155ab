"""An order is credited once, gives what its pack says, and is taken back as far as refunded."""

from collections.abc import Iterator
from typing import Any

from twinstep.core.audit import (
    Evidence,
    Fault,
    Operation,
    OriginRule,
    RowRule,
    StepRule,
    Table,
    Use,
)
from twinstep.core.steps import Step
from twinstep.economy.catalog import Catalog
from twinstep.economy.energy.steps import GrantEnergy
from twinstep.economy.expiry.audit import date_faults
from twinstep.economy.inventory.steps import Grant
from twinstep.economy.packs.orders import Order, StoreOrder, order_name
from twinstep.economy.packs.settling import Give, TakeBack
from twinstep.economy.packs.steps import Credit, Redeem, goods_of, paid_goods
from twinstep.economy.passes.steps import ExtendPass
from twinstep.economy.reconcile import count_changes, count_goods, delivery_faults
from twinstep.economy.rewards import Goods
from twinstep.economy.wallet.steps import Deposit

_GIVING: dict[str, type[Step]] = {k.action: k for k in (Grant, Deposit, GrantEnergy, ExtendPass)}


def _guard_faults(name: str, operation: str, table: Table) -> Iterator[Fault]:
    row = table.row(StoreOrder.key("", name))
    if row is None:
        yield Fault("guard_missing", f"store order {name} can be credited again")
    elif (order := StoreOrder.of(row)).operation != operation:
        detail = f"store order {name} was also credited to {order.player}, by {order.operation}"
        yield Fault("repeated", detail)


def _redeemed(step: Redeem, evidence: Evidence[Catalog]) -> Iterator[Fault]:
    return _guard_faults(order_name(step.store, step.order), evidence.operation, evidence.table)


def _redeemed_by(name: str, order: StoreOrder) -> Operation | None:
    return Operation.parse(order.operation)


def _credited(step: Credit, evidence: Evidence[Catalog]) -> Iterator[Fault]:
    yield from _guard_faults(step.name, evidence.operation, evidence.table)
    order = Order.of(evidence.table.row(Order.key("", step.name)))
    if order.sale is None:
        yield Fault("guard_missing", f"order {step.name} is not kept, so it cannot be refunded")
        return
    gives = [Give(**each.args).goods for each in evidence.added if each.action == Give.action]
    if not gives and order.notice:  # It was refunded before it came.
        return
    pack = evidence.catalog.packs[step.pack]
    written: list[dict[str, Any]] = [*pack.acquire * step.quantity]
    written += pack.first_time if evidence.result.get("first_time") else ()
    order.sale.pack = evidence.catalog.renames.today("packs", order.sale.pack)
    owed = [paid_goods(evidence.catalog, order.sale)]
    for each in written:
        if kind := _GIVING.get(each["action"]):
            owed.append(goods_of(kind.model_validate(each, extra="ignore"), evidence.catalog))
    if count_goods(gives) != count_goods(filter(None, owed)):
        yield Fault("wrong_price", f"it does not give what {step.pack} does in its catalogue")


def _first_time_uses(step: Credit, evidence: Evidence[Catalog]) -> Iterator[Use]:
    if evidence.result.get("first_time"):
        yield Use(f"the first order of {step.pack}")


def _given(step: Give, evidence: Evidence[Catalog]) -> Iterator[Fault]:
    yield from delivery_faults([step.goods], evidence.changes, evidence.catalog)
    if step.goods.currency:
        yield from date_faults(step.goods, evidence)


def _taken_back(step: TakeBack, evidence: Evidence[Catalog]) -> Iterator[Fault]:
    moved = count_changes(evidence.changes, by_price=False)
    if delta := evidence.result.get("delta"):
        [name] = count_goods([Goods.model_validate(evidence.result, extra="ignore")])
        moved[name] -= delta
    for name, difference in moved.items():
        if difference:
            yield Fault("inexact_refund", f"the ledger is off by {difference:+} of {name}")


def _take_back_uses(step: TakeBack, evidence: Evidence[Catalog]) -> Iterator[Use]:
    """Each change to what an order has had taken is numbered, so none can be made twice."""
    if move := evidence.result.get("move"):

        def counted(table: Table) -> int:
            given = Order.of(table.row(Order.key("", step.name))).given
            return any(each.moves >= move for each in given[step.index : step.index + 1])

        yield Use(f"refund {move} of part {step.index} of order {step.name}", counted=counted)


def _order_faults(player: str, name: str, order: Order, table: Table) -> Iterator[Fault]:
    if order.sale is None:
        return
    for guard in order.sale.redeemed_as:
        yield from _guard_faults(guard, order.sale.operation, table)
    refund = Operation.parse(order.notice.operation) if order.notice else None
    record = table.record(refund.transaction) if refund else None
    if record and not record.final:
        return
    for given in order.given:
        # One that has never moved may only just have been given, with its refund still to come.
        if given.moves and (due := given.due(order.share)):
            detail = f"order {name} is {order.share} refunded, and {given.refunded} of its"
            detail += f" {given.goods.quantity} {given.goods.subject[1]} are"
            yield Fault("repeated" if due < 0 else "inexact_refund", detail)


RULES = (
    StepRule(Redeem, _redeemed),
    StepRule(Credit, _credited, _first_time_uses),
    StepRule(Give, _given),
    StepRule(TakeBack, _taken_back, _take_back_uses),
    OriginRule(StoreOrder, _redeemed_by),
    RowRule(Order, _order_faults),
)
