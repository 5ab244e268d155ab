"""What the table keeps of an order: what was sold, what it gave, and what was refunded."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from fractions import Fraction
from typing import Any, Self

from pydantic import BaseModel

from twinstep.core.codec import JsonObject
from twinstep.core.context import Context
from twinstep.core.payments import Money
from twinstep.core.renames import Translate
from twinstep.core.state import BuiltInState
from twinstep.economy.expiry.model import Batch, units_in
from twinstep.economy.rewards import Goods
from twinstep.economy.wallet.model import Lot


class StoreOrder(BuiltInState):
    """The one row that says whether an order was credited. Every release reads it alike."""

    kind = "store_order"
    shared = True
    player: str
    operation: str


class Sale(BaseModel):
    player: str
    operation: str
    at: datetime
    pack: str
    catalog: str
    """The version whose definition of the pack it got."""
    quantity: int
    price: Money
    redeemed_as: list[str]
    """The names of its `StoreOrder` rows."""
    has_currency: bool
    first_time: bool = False
    sandbox: bool = False
    paid_at: datetime | None = None


class Notice(BaseModel):
    share: Fraction
    at: datetime
    reason: str = ""
    operation: str

    def supersedes(self, other: "Notice | None") -> bool:
        return other is None or (self.at, self.share) > (other.at, other.share)


class Given(BaseModel):
    """Something that an order gave, and how the refunded part of it was made good."""

    goods: Goods
    paid: bool = False
    """Whether it is the pack's `paid` currency, the only kind that can become debt."""
    inbox: str | None = None
    """The entry in which some of it had to wait."""
    lots: list[Lot] = []
    plain: int = 0
    """Items, or free currency that never expires."""
    expiring: list[Batch] = []
    debt: int = 0
    missing: int = 0
    moves: int = 0
    """How many refunds and reversals have changed it."""
    term: str | None = None
    """Which of a pass's terms its days are."""
    used_us: int = 0
    """How much of the last day that was taken had gone already. A reversal does not return it."""

    @property
    def taken(self) -> int:
        return sum(lot.units for lot in self.lots) + self.plain + units_in(self.expiring)

    @property
    def refunded(self) -> int:
        return self.taken + self.debt + self.missing

    def is_own(self, lot: Lot) -> bool:
        price = self.goods.price
        return price is not None and lot[2:] == (self.goods.unit_price, price.currency)

    def due(self, share: Fraction) -> int:
        """How many more to take back or, if negative, to return. A part of one is not taken."""
        return int(self.goods.quantity * share) - self.refunded


class Refunded(BaseModel):
    """How things stood after one refund or reversal. Each figure is a total."""

    at: datetime
    share: Fraction
    units: int
    """Of all that the order gave."""
    spent_share: Fraction
    """The part of the order that was refunded when its paid currency was already gone."""


class Order(BuiltInState):
    """Named `STORE/ORDER`. A refund that comes first makes one with no sale."""

    kind = "pack_order"
    shared = True
    same_as: str | None = None
    """Set alone, in the row of another id of that order."""
    sale: Sale | None = None
    notice: Notice | None = None
    withheld: bool = False
    """It was refunded in full before it came, so it has given nothing yet."""
    given: list[Given] = []
    irreversible: list[str] = []
    """The actions of its other steps, which no refund undoes."""
    refunds: list[Refunded] = []

    @property
    def share(self) -> Fraction:
        return self.notice.share if self.notice else Fraction(0)

    def translate_ids(self, translate: Translate) -> Self:
        order = self.model_copy(deep=True)
        if order.sale:
            order.sale.pack = translate("packs", order.sale.pack)
        for each in order.given:
            each.goods = each.goods.translate_ids(translate)
        return order

    def hear(self, notice: Notice | None) -> None:
        if notice and notice.supersedes(self.notice):
            self.notice = notice

    def taking(self) -> JsonObject:
        """What its refund has come to so far."""
        kept = [{"action": action} for action in self.irreversible if self.share]
        return {
            "taken": [*_listed((each.goods, each.taken) for each in self.given)],
            "debt": [*_listed((each.goods, each.debt) for each in self.given)],
            "not_taken": [*_listed((each.goods, each.missing) for each in self.given), *kept],
        }


class PlayerOrder(BuiltInState):
    """Lists an order under its player. It is named by its operation, so it sorts by time."""

    kind = "pack_purchase"
    store: str
    order: str


def order_name(store: str, order: str) -> str:
    return f"{store}/{order}"


def guard_names(stores: Sequence[str], ids: Sequence[str]) -> list[str]:
    """Every name under which one order may have been redeemed, with its own first."""
    return list(dict.fromkeys(order_name(store, each) for store in stores for each in ids))


def link(context: Context[Any], order: Order, store: str, own: str, ids: Iterable[str]) -> None:
    """Lead the order's other ids to it, and take over any refund that came under one of them."""
    for name in (order_name(store, each) for each in ids if each != own):
        other = context.get(Order, name)
        if not (other.sale or other.same_as):
            taken_over = {"operation": context.operation}
            order.hear(other.notice and other.notice.model_copy(update=taken_over))
            context.put(Order(same_as=own), name)


def refunded_amount(price: Money, share: Fraction) -> int:
    return int(price.amount * share + Fraction(1, 2))


def plainly(goods: Goods) -> JsonObject:
    return goods.model_dump(exclude={"price", "price_per"}, exclude_none=True)


def _listed(counted: Iterable[tuple[Goods, int]]) -> Iterator[JsonObject]:
    return (plainly(goods.of(count)) for goods, count in counted if count)
