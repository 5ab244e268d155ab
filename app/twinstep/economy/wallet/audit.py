"""Currency is taken and given as its step says, and a wallet's lots are its ledger's."""

from collections import Counter
from collections.abc import Iterable, Iterator

from twinstep.core.audit import Evidence, Fault, PartsRule, RowRule, StepRule, Table
from twinstep.core.ledger import Change
from twinstep.economy.catalog import Catalog
from twinstep.economy.expiry.audit import date_faults
from twinstep.economy.expiry.model import EXPIRED, Batch, merged, noted_batches
from twinstep.economy.reconcile import charge_faults, delivery_faults, lots_in
from twinstep.economy.rewards import Goods
from twinstep.economy.wallet.debt import Debt
from twinstep.economy.wallet.model import Lot, Wallet
from twinstep.economy.wallet.steps import Deposit, Withdraw


def _withdrawn(step: Withdraw, evidence: Evidence[Catalog]) -> Iterator[Fault]:
    yield from charge_faults(Goods(currency=step.currency, amount=step.amount), evidence.changes)
    taken = [lot for change in evidence.changes for lot in lots_in(change.note)]
    spent = (change for change in evidence.changes if not change.note.get(EXPIRED))
    batches = merged(batch for change in spent for batch in noted_batches(change.note))
    if taken != lots_in(evidence.result) or batches != noted_batches(evidence.result):
        yield Fault("lot_mismatch", "the record and the ledger name different lots")
    elif step.paid_only and sum(lot.units for lot in taken) != step.amount:
        yield Fault("wrong_price", "it takes only paid currency, and its lots do not cover it")


def _deposited(step: Deposit, evidence: Evidence[Catalog]) -> Iterator[Fault]:
    faults = [*delivery_faults([step.goods()], evidence.changes, evidence.catalog)]
    yield from faults or date_faults(step.goods(), evidence)


def _held(wallet: Wallet) -> Counter[str]:
    return _parts(wallet.balance, wallet.lots, wallet.expiring, 1)


def _moved(change: Change) -> Counter[str]:
    sign = 1 if change.delta > 0 else -1
    return _parts(change.delta, lots_in(change.note), noted_batches(change.note), sign)


def _parts(total: int, lots: Iterable[Lot], batches: Iterable[Batch], sign: int) -> Counter[str]:
    parts: Counter[str] = Counter()
    for lot in lots:
        parts[f"lot {lot.serial} at {lot.unit_price} {lot.paid_in}"] += sign * lot.units
    for expires_at, units in batches:
        parts[f"what expires at {expires_at}"] += sign * units
    parts["free currency"] = total - parts.total()
    return parts


def _debt_faults(player: str, currency: str, debt: Debt, table: Table) -> Iterator[Fault]:
    wallet = Wallet.of(table.row(Wallet.key(player, currency)))
    if debt.amount and not wallet.in_debt:
        yield Fault("guard_missing", f"{debt.amount} {currency} is owed, and will not be collected")
    elif debt.amount and wallet.balance:
        detail = f"wallet {currency} has {wallet.balance}, while {debt.amount} is owed"
        yield Fault("balance_mismatch", detail)


RULES = (
    StepRule(Withdraw, _withdrawn),
    StepRule(Deposit, _deposited),
    PartsRule(Wallet, _held, _moved),
    RowRule(Debt, _debt_faults),
)
