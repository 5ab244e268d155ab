"""Orders that were paid and could not be credited. They wait here for an operator."""

from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from typing import Literal

from twinstep.core.clock import to_us
from twinstep.core.errors import Conflict
from twinstep.core.paging import Entries, Paging, cursor_at
from twinstep.core.payments import Payment
from twinstep.core.ports import Store
from twinstep.core.reading import read_row
from twinstep.core.rows import Delete, Key, Put, Row, next_version, version_of
from twinstep.core.state import BuiltInState
from twinstep.economy.packs.orders import Order, StoreOrder, guard_names, order_name

_PARTITION, _PREFIX = "shared#held_order#", "held_order#"
Reason = Literal["unknown_pack", "unknown_player", "undeliverable"]


class HeldOrder(BuiltInState):
    kind = "held_order"
    shared = True
    payment: Payment
    """Its `player` is whoever is known to own it."""
    reason: Reason
    detail: str
    at: datetime

    @classmethod
    def key(cls, player: str, name: str) -> Key:
        """All are in one partition, so that they can be listed."""
        return Key(_PARTITION, _PREFIX + sha256(name.encode()).hexdigest()[:32])


async def hold(store: Store, held: HeldOrder) -> None:
    """Returns only once the order is in the table."""
    key = HeldOrder.key("", order_name(held.payment.store, held.payment.order))
    row = await read_row(store, key)
    if row and (HeldOrder.of(row).payment.player or not held.payment.player):
        return
    data = held.model_dump_json(exclude_defaults=True)
    with suppress(Conflict):  # It is held already, or has just been credited.
        await store.commit(
            [Put(Row(key, next_version(to_us(held.at), row), data), version_of(row))]
        )


async def release(store: Store, row: Row) -> None:
    with suppress(Conflict):
        await store.commit([Delete(row.key, row.version)])


async def list_held(store: Store, paging: Paging) -> Entries[HeldOrder]:
    """Leaves out those that have since been credited, or refunded in full."""
    place = paging.place(_PARTITION)
    after = Key(_PARTITION, place) if place else None
    page = await store.page(_PARTITION, _PREFIX, limit=paging.limit, after=after)
    held = [(each, _names(each.payment)) for each in map(HeldOrder.of, page.rows)]
    keys = {kind.key("", n) for _, names in held for n in names for kind in (StoreOrder, Order)}
    rows = await store.read(keys) if keys else {}

    def is_done(name: str) -> bool:
        refunded = Order.of(rows.get(Order.key("", name))).share == 1
        return refunded or StoreOrder.key("", name) in rows

    return Entries(
        entries=[each for each, names in held if not any(map(is_done, names))],
        next=cursor_at(_PARTITION, page.next.name) if page.next else None,
    )


def _names(payment: Payment) -> list[str]:
    return guard_names([payment.store], payment.ids)
