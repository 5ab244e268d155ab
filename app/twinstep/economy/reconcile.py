"""Counts items and currency wherever they are: in a wallet, an inventory or an inbox."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from pydantic import BaseModel

from twinstep.core.audit import Fault
from twinstep.core.codec import JsonObject
from twinstep.core.ledger import Change
from twinstep.economy.catalog import Catalog
from twinstep.economy.energy.model import REFILL
from twinstep.economy.expiry.model import EXPIRED, noted_batches
from twinstep.economy.inbox.model import InboxEntry
from twinstep.economy.inventory.model import MAX_CONVERSIONS, Stack
from twinstep.economy.rewards import Goods
from twinstep.economy.wallet.debt import PAYS_DEBT, Debt
from twinstep.economy.wallet.model import Lot, Wallet

_ITEM = "item "
_DATED = Wallet.kind, InboxEntry.kind


class _Note(BaseModel):
    lots: list[Lot] = []


def lots_in(note: JsonObject) -> list[Lot]:
    return _Note.model_validate(note).lots if note else []


def count_goods(goods: Iterable[Goods]) -> Counter[str]:
    """By item, by free currency, and by paid currency at each price."""
    counts: Counter[str] = Counter()
    for each in goods:
        name = " ".join(each.subject)
        if each.price:
            name = _paid(name, each.unit_price, each.price.currency)
        counts[name] += each.quantity
    return counts


def count_changes(changes: Iterable[Change], *, by_price: bool = True) -> Counter[str]:
    """What the player gained or lost in all, under the same names as `count_goods` gives."""
    counts: Counter[str] = Counter()
    for change in changes:
        if change.note.get(REFILL) or change.note.get(EXPIRED):
            continue  # Time did it, whatever became of the step.
        if change.note.get(PAYS_DEBT) or change.kind == Debt.kind:
            # A payment's two changes cancel out. Any other debt counts as currency lost.
            name = f"debt paid in {change.name}" if change.note else _name(None, change.name)
            counts[name] += -change.delta if change.kind == Debt.kind else change.delta
            continue
        name, lots = _subject(change)
        counts[name] += change.delta
        for lot in lots if by_price else ():
            units = lot.units if change.delta > 0 else -lot.units
            counts[name] -= units
            counts[_paid(name, lot.unit_price, lot.paid_in)] += units
    return counts


def left_by_refund(changes: Sequence[Change]) -> dict[str, int]:
    """What a transaction's changes come to, leaving out all that comes to nothing."""
    counts = count_changes(changes)
    for change in changes:
        if change.kind in _DATED and not (change.note.get(EXPIRED) or change.note.get(PAYS_DEBT)):
            for expires_at, units in noted_batches(change.note):
                name = f"{_subject(change)[0]} until {expires_at}"
                counts[name] += units if change.delta > 0 else -units
    return {name: net for name, net in counts.items() if net}


def charge_faults(price: Goods, changes: Iterable[Change]) -> Iterator[Fault]:
    moved = count_changes(changes, by_price=False)
    if moved != Counter({" ".join(price.subject): -price.quantity}):
        yield Fault(
            "wrong_price",
            f"it takes {price.quantity} {price.subject[1]}, and the ledger has {_listed(moved)}",
        )


def delivery_faults(
    owed: Iterable[Goods], changes: Iterable[Change], catalog: Catalog
) -> Iterator[Fault]:
    """All of it reached the player or the inbox, as itself or as what it converts to."""
    short = count_goods(owed)
    short.subtract(count_changes(changes))
    for _ in range(MAX_CONVERSIONS + 1):
        for name in +short:
            item = catalog.items.get(name.removeprefix(_ITEM)) if name.startswith(_ITEM) else None
            if item and item.converts_to:
                converted = short.pop(name)
                short.update(count_goods(into.goods(converted) for into in item.conversion))
    if +short:
        yield Fault("undelivered", f"the ledger lacks {_listed(+short)}")
    elif -short:
        yield Fault("overdelivered", f"the ledger has an extra {_listed(-short)}")


def _subject(change: Change) -> tuple[str, list[Lot]]:
    if change.kind == InboxEntry.kind:
        waiting = Goods.model_validate(change.note, extra="ignore")
        return " ".join(waiting.subject), lots_in(change.note)
    if change.kind == Wallet.kind:
        return _name(None, change.name), lots_in(change.note)
    if change.kind == Stack.kind:
        return _name(change.name, None), []
    return f"{change.kind} {change.name}", []


def _name(item: str | None, currency: str | None) -> str:
    return f"{_ITEM}{item}" if item else f"currency {currency}"


def _paid(name: str, unit_price: str, paid_in: str) -> str:
    return f"{name} at {unit_price} {paid_in}"


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} of {name}" for name, count in counts.items()) or "nothing"
