"""What a store's refund could not take back. Whatever enters the wallet pays it first."""

from typing import Any

from twinstep.core.context import Context
from twinstep.core.state import BuiltInState
from twinstep.economy.wallet.model import Lot, Wallet, lots_note

PAYS_DEBT = "pays_debt"
"""Marks the two changes of a payment in the ledger: the wallet's and the debt's."""
_PAYMENTS_KEPT = 100


class Debt(BuiltInState):
    """A row of its own, so that it has a ledger. It is read only if the wallet is `in_debt`."""

    kind = "wallet_debt"
    named_after = "currencies"
    amount: int = 0
    paid_with: list[Lot | int] = []
    """The latest payments, as lots or free amounts, for a reversed refund to return."""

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
    free = min(paying, wallet.free)
    wallet.free -= free
    lots = wallet.take_lots(paying - free)
    debt.amount -= paying
    debt.paid_with = [*debt.paid_with, *([free] if free else []), *lots][-_PAYMENTS_KEPT:]
    wallet.in_debt = debt.amount > 0
    context.put(wallet, currency, note={PAYS_DEBT: True} | lots_note(lots))
    context.put(debt, currency, note={PAYS_DEBT: True})


def cancel_debt(context: Context[Any], currency: str, amount: int) -> tuple[int, list[Lot]]:
    """Undo an `owe`. Returns the free currency and the lots that have gone to pay it since."""
    wallet, debt = context.get(Wallet, currency), context.get(Debt, currency)
    cancelled = min(amount, debt.amount)
    debt.amount -= cancelled
    left, lots = amount - cancelled, []
    while left and debt.paid_with:
        last = debt.paid_with.pop()
        paid = last if isinstance(last, int) else last.units
        units = min(left, paid)
        left -= units
        if not isinstance(last, int):
            lots.append(last._replace(units=units))
        if rest := paid - units:
            debt.paid_with.append(rest if isinstance(last, int) else last._replace(units=rest))
    wallet.in_debt = debt.amount > 0
    context.put(wallet, currency)
    context.put(debt, currency)
    return amount - cancelled - sum(lot.units for lot in lots), lots
