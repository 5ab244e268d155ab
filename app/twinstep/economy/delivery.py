"""Handing things over. It never refuses: what does not fit converts, or waits in the inbox."""

from collections.abc import Iterable, Iterator

from twinstep.core.codec import JsonObject
from twinstep.core.context import Context
from twinstep.core.limits import MAX_AMOUNT, MAX_BALANCE
from twinstep.core.rows import Key
from twinstep.economy.catalog import Catalog
from twinstep.economy.energy.holding import add_energy
from twinstep.economy.energy.model import Gauge
from twinstep.economy.expiry.dates import dated
from twinstep.economy.expiry.holding import wallet_now
from twinstep.economy.expiry.model import MAX_BATCHES, Batch, batches_note
from twinstep.economy.inbox.model import InboxEntry, overflow, overflow_id
from twinstep.economy.inventory.model import Item, Stack
from twinstep.economy.passes.holding import add_days
from twinstep.economy.passes.model import HeldPass
from twinstep.economy.rewards import Goods
from twinstep.economy.wallet.debt import pay_debt
from twinstep.economy.wallet.model import Wallet, lots_note

# An inbox can hold an item that the catalogue has since dropped.
_RETIRED = Item()
OVERFLOW_BYTES = 120


def delivery_reads(context: Context[Catalog], name: str | None) -> Iterator[Key]:
    """Every row that giving an item is likely to touch."""
    if not name:
        return
    yield context.key(Stack, name)
    item = context.catalog.items.get(name, _RETIRED)
    if item.max and not item.converts_to:
        yield context.key(InboxEntry, overflow_id(context, Goods(item=name)))
    for into in item.conversion:
        if into.currency:
            yield context.key(Wallet, into.currency)
        yield from delivery_reads(context, into.item)


def goods_reads(context: Context[Catalog], goods: Goods) -> Iterable[Key]:
    if goods.currency:
        return [context.key(Wallet, goods.currency)]
    if goods.pass_:
        return [context.key(HeldPass, goods.pass_)]
    if goods.energy:
        energy = context.catalog.energies.get(goods.energy)
        waiting = [overflow_id(context, goods)] if energy and energy.cap else []
        return [context.key(Gauge, goods.energy), *(context.key(InboxEntry, w) for w in waiting)]
    return delivery_reads(context, goods.item)


def take_in(context: Context[Catalog], goods: Goods, note: JsonObject) -> tuple[int, JsonObject]:
    """Give the player as much as fits or converts. Returns how many are left, and a result."""
    if goods.currency:
        given = dated(goods, context.catalog, context.accepted_at)
        date = given.model_dump(include={"expires_at"}, exclude_none=True)
        return _deposit(context, goods.currency, given, note), date
    if goods.energy:
        return add_energy(context, goods.energy, goods.quantity, note), {}
    if goods.pass_:
        add_days(context, goods.pass_, goods.quantity, note)
        return 0, {}
    assert goods.item is not None
    item = context.catalog.items.get(goods.item, _RETIRED)
    held = context.get(Stack, goods.item).count
    fits = min(goods.quantity, max(0, (item.max or MAX_BALANCE) - held))
    if fits:
        context.put(Stack(count=held + fits), goods.item, note=note)
    left = goods.quantity - fits
    if not left or not item.converts_to:
        return left, {}
    converting = min(left, *(MAX_AMOUNT // reward.quantity for reward in item.conversion))
    first, *others = (
        into.model_dump(exclude_none=True) | deliver(context, into, {"converted_from": goods.item})
        for into in (reward.goods(converting) for reward in item.conversion)
    )
    result = {"converted": converting, "into": first} | ({"also_into": others} if others else {})
    return left - converting, result


def deliver(context: Context[Catalog], goods: Goods, note: JsonObject) -> JsonObject:
    """Give the player all of it. The result says where any overflow went."""
    left, result = take_in(context, goods, note)
    if not left:
        return result
    waiting = dated(goods.of(left), context.catalog, context.accepted_at)
    return result | {"to_inbox": left, "inbox": overflow(context, [waiting])}


def overflow_bytes(catalog: Catalog) -> int:
    """The most that a result can say of where one grant's overflow went."""
    return catalog.most_overflows * (OVERFLOW_BYTES + catalog.longest_item_bytes)


def _deposit(context: Context[Catalog], currency: str, goods: Goods, note: JsonObject) -> int:
    wallet = wallet_now(context, currency)
    fits = min(goods.quantity, max(0, MAX_BALANCE - wallet.balance))
    if goods.price:
        # A price belongs to the whole amount, so a paid deposit is never split.
        lot = wallet.lot_for(goods.quantity, goods.price, goods.price_per)
        if lot is None or fits < goods.quantity:
            return goods.quantity
        wallet.add_lots([lot])
        note = note | lots_note([lot])
    elif date := goods.expires_at:
        wallet.add_batches([Batch(date, fits)])
        if len(wallet.expiring) > MAX_BATCHES and date > context.accepted_at:
            return goods.quantity
        note = note | batches_note([Batch(date, fits)])
    else:
        wallet.free += fits
    _keep(context, currency, wallet, note)
    return goods.quantity - fits


def restore(context: Context[Catalog], currency: str, refund: Wallet) -> None:
    """Return currency that was taken, with each lot in its old place and each batch's date."""
    wallet = wallet_now(context, currency)
    restored = refund.take_lots(min(max(0, MAX_BALANCE - wallet.balance), refund.paid))
    wallet.add_lots(restored)
    fits = min(refund.free, max(0, MAX_BALANCE - wallet.balance))
    wallet.free += fits
    batches = refund.take_batches(max(0, MAX_BALANCE - wallet.balance))
    wallet.add_batches(batches)
    _keep(context, currency, wallet, lots_note(restored) | batches_note(batches))
    if refund.lots:
        overflow(context, [lot.as_goods(currency) for lot in refund.lots])
    if fits < refund.free:
        overflow(context, [Goods(currency=currency, amount=refund.free - fits)])
    if late := [Goods(currency=currency, amount=n, expires_at=at) for at, n in refund.expiring]:
        overflow(context, late)


def _keep(context: Context[Catalog], currency: str, wallet: Wallet, note: JsonObject) -> None:
    """What came in after its date expires at once, and so pays no debt."""
    context.put(wallet, currency, note=note)
    if wallet.expiring:
        wallet_now(context, currency)
    if wallet.in_debt:
        pay_debt(context, currency)
