"""What a store's refund could not take back. Whatever enters the wallet pays it first."""

from typing import Any

from twinstep.core.context import Context
from twinstep.core.state import BuiltInState
from twinstep.economy.expiry.model import Batch, batches_note, units_in
from twinstep.economy.wallet.model import Lot, Wallet, lots_note

PAYS_DEBT = "pays_debt"
"""Marks the two changes of a payment in the ledger: the wallet's and the debt's."""
_PAYMENTS_KEPT = 100


class Debt(BuiltInState):
    """A row of its own, so that it has a ledger. It is read only if the wallet is `in_debt`."""

    kind = "wallet_debt"
    named_after = "currencies"
    amount: int = 0
    paid_with: list[Lot | Batch | int] = []
    """The latest payments, as lots, batches or free amounts, for a reversed refund to return."""

    @property
    def balance(self) -> int:
        return self.amount


def owe(context: Context[Any], currency: str, amount: int) -> None:
    """Add to the debt of a wallet that is empty."""
    debt = context.get(Debt, currency)
    debt.amount += amount
    context.put(debt, currency)
    context.put(context.get(Wallet, currency).model_copy(update={"in_debt": True}), currency)


def pay_debt(context: Context[Any], currency: str) -> None:
    """Call it once something has entered a wallet that is in debt."""
    wallet, debt = context.get(Wallet, currency), context.get(Debt, currency)
    paying = min(debt.amount, wallet.balance)
    batches = wallet.take_batches(paying)
    free = min(paying - units_in(batches), wallet.free)
    wallet.free -= free
    lots = wallet.take_lots(paying - units_in(batches) - free)
    debt.amount -= paying
    debt.paid_with = [*debt.paid_with, *batches, *([free] if free else []), *lots][-_PAYMENTS_KEPT:]
    wallet.in_debt = debt.amount > 0
    context.put(wallet, currency, note={PAYS_DEBT: True} | lots_note(lots) | batches_note(batches))
    context.put(debt, currency, note={PAYS_DEBT: True})


def cancel_debt(context: Context[Any], currency: str, amount: int) -> Wallet:
    """Undo an `owe`. Returns what has gone to pay it since."""
    wallet, debt = context.get(Wallet, currency), context.get(Debt, currency)
    cancelled = min(amount, debt.amount)
    debt.amount -= cancelled
    left, repaid = amount - cancelled, Wallet()
    while left and debt.paid_with:
        last = debt.paid_with.pop()
        paid = last if isinstance(last, int) else last.units
        units = min(left, paid)
        left -= units
        if isinstance(last, Lot):
            repaid.lots.append(last._replace(units=units))
        elif isinstance(last, Batch):
            repaid.add_batches([last._replace(units=units)])
        if rest := paid - units:
            debt.paid_with.append(rest if isinstance(last, int) else last._replace(units=rest))
    wallet.in_debt = debt.amount > 0
    context.put(wallet, currency)
    context.put(debt, currency)
    repaid.free = amount - cancelled - repaid.balance
    return repaid
