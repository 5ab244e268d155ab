"""A store order's row names the one step that credited it."""

from collections.abc import Iterator

from twinstep.core.audit import Evidence, Fault, Operation, OriginRule, StepRule
from twinstep.economy.catalog import Catalog
from twinstep.economy.packs.orders import StoreOrder
from twinstep.economy.packs.steps import Redeem


def _redeemed(step: Redeem, evidence: Evidence[Catalog]) -> Iterator[Fault]:
    name = f"{step.store}/{step.order}"
    row = evidence.table.row(StoreOrder.key(evidence.player, name))
    if row is None:
        yield Fault("guard_missing", f"store order {name} can be credited again")
    elif (order := StoreOrder.of(row)).operation != evidence.operation:
        detail = f"store order {name} was also credited to {order.player}, by {order.operation}"
        yield Fault("repeated", detail)


def _redeemed_by(name: str, order: StoreOrder) -> Operation | None:
    return Operation.parse(order.operation)


RULES = (StepRule(Redeem, _redeemed), OriginRule(StoreOrder, _redeemed_by))
