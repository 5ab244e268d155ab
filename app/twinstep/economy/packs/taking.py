"""Takes back what an order gave, and returns it if the refund is reversed."""

from twinstep.core.context import Context
from twinstep.core.limits import MAX_BALANCE
from twinstep.economy.catalog import Catalog
from twinstep.economy.delivery import restore
from twinstep.economy.energy.holding import change_energy, gauge_now
from twinstep.economy.expiry.holding import wallet_now
from twinstep.economy.expiry.model import Batch, batches_note, merged, split, units_in
from twinstep.economy.inbox.model import InboxEntry, overflow, overflow_note
from twinstep.economy.inventory.model import Item, Stack
from twinstep.economy.packs.orders import Given
from twinstep.economy.passes.holding import add_days, take_days
from twinstep.economy.passes.model import TERM
from twinstep.economy.wallet.debt import cancel_debt, owe
from twinstep.economy.wallet.model import Lot, Wallet, lots_note


def take(context: Context[Catalog], given: Given, units: int) -> None:
    waiting = _take_from_inbox(context, given, units)
    if given.goods.currency and given.goods.expires:
        _take_expiring(context, given, given.goods.currency, units - waiting, waiting)
        return
    if given.goods.currency:
        _take_currency(context, given, given.goods.currency, units - waiting, waiting)
        return
    found = _take_what_remains(context, given, units - waiting)
    given.plain += waiting + found
    given.missing += units - waiting - found


def _take_what_remains(context: Context[Catalog], given: Given, units: int) -> int:
    _, name = given.goods.subject
    if given.term:
        found, used_us = take_days(context, name, units, given.term)
        given.used_us += used_us
    elif given.goods.energy:
        found = min(gauge_now(context, name).amount, units)
        change_energy(context, name, -found, {})
    else:
        held = context.get(Stack, name).count
        if found := min(held, units):
            context.put(Stack(count=held - found), name)
    return found


def _take_from_inbox(context: Context[Catalog], given: Given, units: int) -> int:
    entry = context.find(InboxEntry, given.inbox) if given.inbox else None
    if not given.inbox or entry is None:
        return 0
    [waiting] = entry.goods
    if waiting.price:  # Each part keeps the unit price of the whole.
        waiting = waiting.model_copy(update={"price_per": waiting.price_per or waiting.quantity})
    found = min(units, waiting.quantity)
    note = overflow_note([waiting.of(found)])
    if found < waiting.quantity:
        entry.goods = [waiting.of(waiting.quantity - found)]
        context.put(entry, given.inbox, note=note)
    else:
        context.delete(InboxEntry, given.inbox, note=note)
    return found


def _take_expiring(
    context: Context[Catalog], given: Given, currency: str, units: int, from_inbox: int
) -> None:
    """Only what has its date, or a bonus that expired unspent would cost the player twice."""
    wallet, date = wallet_now(context, currency), given.goods.expires_at
    assert date is not None
    taken, left = split([batch for batch in wallet.expiring if batch.expires_at == date], units)
    wallet.expiring = merged([*left, *(b for b in wallet.expiring if b.expires_at != date)])
    context.put(wallet, currency, note=batches_note(taken))
    given.expiring = merged([*given.expiring, *taken, Batch(date, from_inbox)])
    given.missing += units - units_in(taken)


def _take_currency(
    context: Context[Catalog], given: Given, currency: str, units: int, from_inbox: int
) -> None:
    """Units at the order's own price, then free currency, then other lots, and then debt."""
    wallet = wallet_now(context, currency)
    if from_inbox and (price := given.goods.price):
        wallet.last_serial += 1  # Its place, should a reversal return it.
        given.lots += [Lot(wallet.last_serial, from_inbox, given.goods.unit_price, price.currency)]
    else:
        given.plain += from_inbox
    own = Wallet(lots=[lot for lot in wallet.lots if given.is_own(lot)])
    wallet.lots = [lot for lot in wallet.lots if not given.is_own(lot)]
    lots = own.take_lots(min(units, own.paid))
    units -= sum(lot.units for lot in lots)
    # What expires goes second, or a refund would trade it for currency that lasts.
    lasting = min(units, wallet.free)
    batches = wallet.take_batches(units - lasting)
    free = lasting + units_in(batches)
    # A free bonus is taken only where it remains, and never out of what another order paid for.
    others = min(units - free, wallet.paid) if given.paid else 0
    lots += wallet.take_lots(others)
    wallet.free -= lasting
    wallet.add_lots(own.lots)
    context.put(wallet, currency, note=lots_note(lots) | batches_note(batches))
    given.lots += lots
    given.plain += lasting
    given.expiring = merged([*given.expiring, *batches])
    short = units - free - others
    if short and given.paid:
        owe(context, currency, short)
        given.debt += short
    else:
        given.missing += short


def give_back(context: Context[Catalog], given: Given, units: int) -> None:
    """The reverse of `take`, last part first, so that a smaller refund stands as if made alone."""
    missing = min(units, given.missing)
    debt = min(units - missing, given.debt)
    units -= missing + debt
    others = Wallet(lots=[lot for lot in reversed(given.lots) if not given.is_own(lot)])
    own = Wallet(lots=[lot for lot in reversed(given.lots) if given.is_own(lot)])
    from_others = min(units, others.paid)
    batches, given.expiring = split(reversed(given.expiring), units - from_others)
    units -= units_in(batches)
    plain = min(units - from_others, given.plain)
    lots = others.take_lots(from_others) + own.take_lots(units - from_others - plain)
    given.lots = [*reversed(own.lots), *reversed(others.lots)]
    given.missing -= missing
    given.debt -= debt
    given.plain -= plain
    if currency := given.goods.currency:
        refund = cancel_debt(context, currency, debt) if debt else Wallet()
        refund.free, refund.lots = plain + refund.free, lots + refund.lots
        refund.add_batches(batches)
        restore(context, currency, refund)
    elif given.goods.energy:
        change_energy(context, given.goods.energy, plain, {})
    elif plain and given.goods.pass_:
        add_days(context, given.goods.pass_, plain, {TERM: given.term}, less_us=given.used_us)
        given.used_us = 0
    elif plain:
        _return_items(context, given, plain)


def _return_items(context: Context[Catalog], given: Given, count: int) -> None:
    name = given.goods.item
    assert name is not None
    held, most = context.get(Stack, name).count, context.catalog.items.get(name, Item()).max
    fits = min(count, max(0, (most or MAX_BALANCE) - held))
    context.put(Stack(count=held + fits), name)
    if fits < count:
        given.inbox = overflow(context, [given.goods.of(count - fits)])
