"""Reads all that the table says of one order, under each name that it may go by."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from twinstep.core.audit import Operation
from twinstep.core.ports import Store
from twinstep.core.reading import read_row
from twinstep.core.rows import Key, Row
from twinstep.core.transaction import TRANSACTIONS, Transaction, transaction_key
from twinstep.economy.catalog import Catalog
from twinstep.economy.packs.held import HeldOrder
from twinstep.economy.packs.orders import Order, StoreOrder, guard_names, order_name


@dataclass(frozen=True, slots=True)
class OrderFacts:
    id: str
    """The one that it was credited under or, if it never was, the one asked for."""
    order: Order
    guard: StoreOrder | None
    """Set if it has been credited, as a pack or by `store.redeem`."""
    held: Row | None
    unlinked: bool
    """Whether some of the ids asked for do not lead to it yet."""
    rows: dict[Key, Row]


def earlier_names(catalog: Catalog, store: str) -> tuple[str, ...]:
    return catalog.stores[store].formerly if store in catalog.stores else ()


async def read_order(
    table: Store, catalog: Catalog, store: str, ids: Sequence[str], also: Collection[Key] = ()
) -> OrderFacts:
    names = guard_names([store, *earlier_names(catalog, store)], ids)
    guards = [StoreOrder.key("", name) for name in names]
    keys = {each: Order.key("", order_name(store, each)) for each in ids}
    held = HeldOrder.key("", names[0])
    rows = await table.read({*guards, *keys.values(), held, *also})
    guard = next((StoreOrder.of(rows[key]) for key in guards if key in rows), None)
    orders = {each: Order.of(rows.get(key)) for each, key in keys.items()}
    leads = [order.same_as or each for each, order in orders.items() if order.same_as or order.sale]
    own = leads[0] if leads else ids[0]
    if own not in orders:
        key = Order.key("", order_name(store, own))
        orders[own] = Order.of(await read_row(table, key))
    return OrderFacts(own, orders[own], guard, rows.get(held), 0 < len(leads) < len(keys), rows)


async def transaction_behind(table: Store, operation: str, player: str) -> Transaction:
    """An order outlives its transaction's record, and then only this much can be said of it."""
    made = Operation.parse(operation) or Operation(0, "", "")
    key = transaction_key(made.transaction)
    if row := await read_row(table, key):
        record = TRANSACTIONS.decode(row.data)
        if record.accepted_at_us == made.accepted_at_us:
            return record
    return Transaction(
        id=made.transaction,
        player=player,
        fingerprint="",
        catalog="",
        accepted_at_us=made.accepted_at_us,
        outbox="expired",
        steps=(),
        status="completed",
        started=True,
    )
