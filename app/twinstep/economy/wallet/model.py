"""Free currency, and paid currency in lots that keep their price."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from fractions import Fraction
from typing import Literal, NamedTuple

from twinstep.core.codec import JsonObject
from twinstep.core.state import BuiltInState
from twinstep.economy.expiry.model import Batch, Expiry, merged, split, units_in
from twinstep.economy.fields import Described, Renamable, Text
from twinstep.economy.rewards import Goods, Price

MAX_CURRENCIES = 100
SANDBOX_MONEY = "XTS"
"""ISO 4217's code for tests. A sandbox order's lots are paid in it, and no report counts them."""


class Currency(Expiry, Renamable, Described):
    name: Text = ""
    spend: Literal["free_first", "paid_first"] = "free_first"
    """What expires goes before either. Paid lots always go oldest first."""


# Up to here a wallet fits the one kilobyte that DynamoDB bills a write by.
LOTS_IN_ORDER = 32
MAX_LOTS = 200


class Lot(NamedTuple):
    serial: int
    """Its place in the order of spending, which a refund returns it to."""
    units: int
    unit_price: str
    """An exact fraction of minor units, such as `6/5`."""
    paid_in: str

    def as_goods(self, currency: str) -> Goods:
        amount, per = Fraction(self.unit_price).as_integer_ratio()
        price = Price(amount=amount, currency=self.paid_in)
        return Goods(currency=currency, amount=self.units, price=price, price_per=per)


class Wallet(BuiltInState):
    kind = "wallet"
    named_after = "currencies"
    noted_ids = {"converted_from": "items"}
    free: int = 0
    """That never expires."""
    lots: list[Lot] = []
    last_serial: int = 0
    in_debt: bool = False
    expiring: list[Batch] = []
    """The rest of the free currency, soonest first. Steps read a wallet with `wallet_now`."""

    @property
    def stored_format(self) -> int:
        # An older release would drop either, and so forgive the debt or lose the currency.
        return 2 if self.in_debt or self.expiring else 1

    @property
    def paid(self) -> int:
        return sum(lot.units for lot in self.lots)

    @property
    def balance(self) -> int:
        return self.free + units_in(self.expiring) + self.paid

    def lot_for(self, units: int, price: Price, per: int | None = None) -> Lot | None:
        """The lot that a paid deposit would add, or None if there is no room for its price."""
        unit_price = str(Fraction(price.amount, per or units))
        new = Lot(self.last_serial + 1, units, unit_price, price.currency)
        alike = [
            lot.serial
            for lot in self.lots
            if (lot.unit_price, lot.paid_in) == (new.unit_price, new.paid_in)
        ]
        if alike and (alike[-1] == self.last_serial or len(self.lots) >= LOTS_IN_ORDER):
            return new._replace(serial=alike[-1])
        return new if len(self.lots) < MAX_LOTS else None

    def add_lots(self, added: Iterable[Lot]) -> None:
        lots = {lot.serial: lot for lot in self.lots}
        for lot in added:
            held = lots[lot.serial].units if lot.serial in lots else 0
            lots[lot.serial] = lot._replace(units=held + lot.units)
            self.last_serial = max(self.last_serial, lot.serial)
        self.lots = sorted(lots.values())

    def take_lots(self, units: int) -> list[Lot]:
        taken = []
        while units:
            oldest = self.lots.pop(0)
            taken.append(oldest._replace(units=min(units, oldest.units)))
            if oldest.units > units:
                self.lots.insert(0, oldest._replace(units=oldest.units - units))
            units -= taken[-1].units
        return taken

    def add_batches(self, added: Iterable[Batch]) -> None:
        self.expiring = merged([*self.expiring, *added])

    def take_batches(self, most: int) -> list[Batch]:
        taken, self.expiring = split(self.expiring, most)
        return taken

    def take_expired(self, now: datetime) -> list[Batch]:
        return self.take_batches(units_in(b for b in self.expiring if b.expires_at <= now))


def lots_note(lots: Sequence[Lot]) -> JsonObject:
    """What the ledger keeps of paid currency. The report of unused balance is made from it."""
    return {"lots": [lot._asdict() for lot in lots]} if lots else {}


def noted_lots(note: JsonObject) -> list[Lot]:
    return [Lot(**lot) for lot in note.get("lots", ())]
