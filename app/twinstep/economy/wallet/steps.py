"""Taking and giving currency."""

from collections.abc import Iterable, Sequence

from twinstep.core.codec import JsonObject
from twinstep.core.context import Context
from twinstep.core.rows import Key
from twinstep.core.steps import Applied, Cost, Outcome, Refused, Step, TableStep
from twinstep.economy.catalog import Catalog
from twinstep.economy.delivery import OVERFLOW_BYTES, deliver, restore
from twinstep.economy.expiry.holding import wallet_now
from twinstep.economy.expiry.model import (
    MAX_BATCHES,
    Lifetime,
    batches_note,
    noted_batches,
    units_in,
)
from twinstep.economy.fields import Amount, Moment, Name, reference
from twinstep.economy.rewards import Goods, Price
from twinstep.economy.wallet.model import MAX_LOTS, Wallet, lots_note, noted_lots

_LOT_BYTES = 200
_BATCH_BYTES = 120


class Withdraw(TableStep):
    """Take currency: what expires soonest, and then in the order that the currency declares."""

    action = "wallet.withdraw"
    phases = ("consume",)
    max_result_bytes = MAX_LOTS * _LOT_BYTES + MAX_BATCHES * _BATCH_BYTES
    currency: Name
    amount: Amount
    paid_only: bool = False

    def problems(self, catalog: Catalog) -> Iterable[tuple[str, str]]:
        return reference("currency", self.currency, catalog.currencies)

    def describe_costs(self) -> Iterable[Cost]:
        return [Cost(self.currency, self.amount, self.paid_only)]

    def times(self, quantity: int) -> Sequence[Step]:
        return [self.model_copy(update={"amount": self.amount * quantity})]

    def reads(self, context: Context[Catalog]) -> Iterable[Key]:
        return [context.key(Wallet, self.currency)]

    def apply(self, context: Context[Catalog]) -> Outcome:
        wallet = wallet_now(context, self.currency)
        spendable = wallet.paid if self.paid_only else wallet.balance
        if spendable < self.amount:
            what = f"paid {self.currency}" if self.paid_only else self.currency
            detail = f"It takes {self.amount} {what}, and the wallet has {spendable}."
            return Refused("insufficient_funds", detail)
        batches = [] if self.paid_only else wallet.take_batches(self.amount)
        rest = self.amount - units_in(batches)
        if self.paid_only or context.catalog.currencies[self.currency].spend == "paid_first":
            paid = min(rest, wallet.paid)
        else:
            paid = max(0, rest - wallet.free)
        wallet.free -= rest - paid
        taken = lots_note(wallet.take_lots(paid)) | batches_note(batches)
        context.put(wallet, self.currency, note=taken)
        return Applied(taken)

    def undo(self, context: Context[Catalog], result: JsonObject) -> None:
        refund = Wallet(lots=noted_lots(result), expiring=noted_batches(result))
        refund.free = self.amount - refund.balance
        restore(context, self.currency, refund)

    def result_bytes(self, catalog: Catalog) -> int:
        # The usual one lot. More are counted when it applies, while it can still be refused.
        return _LOT_BYTES


class Deposit(TableStep):
    """Give currency."""

    action = "wallet.deposit"
    max_result_bytes = OVERFLOW_BYTES
    phases = ("acquire",)
    currency: Name
    amount: Amount
    price: Price | None = None
    expires_at: Moment | None = None
    expires_after_days: Lifetime | None = None

    def goods(self) -> Goods:
        return Goods(**{name: getattr(self, name) for name in Deposit.model_fields})

    def problems(self, catalog: Catalog) -> Iterable[tuple[str, str]]:
        yield from reference("currency", self.currency, catalog.currencies)
        if self.price and self.goods().expires:
            yield "price", "paid currency never expires: give what does in a deposit of its own"

    def times(self, quantity: int) -> Sequence[Step]:
        price = self.price and self.price.model_copy(
            update={"amount": self.price.amount * quantity}
        )
        return [self.model_copy(update={"amount": self.amount * quantity, "price": price})]

    def reads(self, context: Context[Catalog]) -> Iterable[Key]:
        return [context.key(Wallet, self.currency)]

    def apply(self, context: Context[Catalog]) -> Outcome:
        return Applied(deliver(context, self.goods(), {}))
