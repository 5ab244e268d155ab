"""What a store has vouched for, in no one store's terms. Neither type holds a receipt."""

from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction

ORDER_PATTERN = r"^[!-~]+$"
MAX_ORDER_LENGTH = 1024
MAX_OTHER_IDS = 3


@dataclass(frozen=True, slots=True)
class Money:
    amount: int
    """In minor units, such as yen or cents. It is 0 for an order that a discount made free."""
    currency: str
    """An ISO 4217 code in capitals, such as JPY."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Payment:
    """An order that has been paid."""

    store: str
    """Its name under the catalogue's `stores`."""
    order: str
    """The id that its store never gives to another order."""
    other_ids: tuple[str, ...] = ()
    """Others under which it may have been redeemed before, such as Google's `orderId`."""
    refund_id: str | None = None
    """What the store's refunds call it, if not `order`: Stripe's payment intent."""
    product: str | None = None
    """The store's product id, which the packs' `ids` map."""
    pack: str | None = None
    """The pack itself, where the store or an admin names it. It wins over `product`."""
    quantity: int = 1
    price: Money | None = None
    """What was really paid, for the whole quantity. Without it, the pack's list price counts."""
    account_token: str | None = None
    """What the game handed to the store. It binds the order to the player whose token it is."""
    player: str | None = None
    """Binds the order to a player, where the store names one."""
    sandbox: bool = False
    paid_at: datetime | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class RefundNotice:
    """How much of an order stands refunded. It states a total, so a repeat changes nothing."""

    store: str
    order: str
    """The payment's `order`, or its `refund_id`."""
    other_ids: tuple[str, ...] = ()
    share: Fraction = Fraction(1)
    """Of the whole order, from 0 to 1. Less than before is a reversal."""
    at: datetime
    """When the store said so. The newest notice wins, and at one time the larger share."""
    reason: str = ""
