"""The inbox's entries, where whatever does not fit waits for its player."""

from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256
from typing import Any, Self

from twinstep.core.clock import to_us
from twinstep.core.codec import JsonObject
from twinstep.core.context import Context
from twinstep.core.renames import Translate
from twinstep.core.state import BuiltInState
from twinstep.economy.expiry.model import Batch, batches_note
from twinstep.economy.rewards import SECTIONS, Goods

# With their conversions and overflow, this many fit the one commit of a claim.
MAX_GIFT_REWARDS = 10


class InboxEntry(BuiltInState):
    kind = "inbox"
    noted_ids = SECTIONS
    goods: list[Goods] = []
    sent_at: datetime | None = None
    gift: bool = False
    message: str = ""
    expires_at: datetime | None = None

    @property
    def balance(self) -> int | None:
        """Overflow is the player's already, so it is in the ledger. An unclaimed gift is not."""
        return None if self.gift else sum(goods.quantity for goods in self.goods)

    @property
    def stored_format(self) -> int:
        return 2 if any(g.price_per or g.energy or g.pass_ or g.expires for g in self.goods) else 1

    def translate_ids(self, translate: Translate) -> Self:
        return self.model_copy(update={"goods": [g.translate_ids(translate) for g in self.goods]})

    def expired(self, now: datetime) -> bool:
        return self.expires_at is not None and now >= self.expires_at


def overflow(context: Context[Any], goods: Sequence[Goods]) -> str:
    """Put some of one thing in the inbox, and return the entry's id."""
    entry_id = overflow_id(context, goods[0])
    if waiting := context.get(InboxEntry, entry_id).balance:
        goods = [goods[0].of(waiting + goods[0].quantity)]
    entry = InboxEntry(goods=[*goods], sent_at=context.accepted_at)
    context.put(entry, entry_id, note=overflow_note(goods))
    return entry_id


def overflow_id(context: Context[Any], goods: Goods) -> str:
    # A draw must know it before its grants exist, to read it ahead. Paid lots must never merge.
    source = f"{goods.item or ''}/{goods.currency or goods.energy or ''}"
    if goods.price:
        source = context.operation
    elif goods.expires:  # Nor must two steps' dates.
        source += context.operation
    return f"{to_us(context.accepted_at)}-{sha256(source.encode()).hexdigest()[:16]}"


def overflow_note(goods: Sequence[Goods]) -> JsonObject:
    """What the ledger keeps of goods that enter or leave the inbox. Paid ones are noted as lots."""
    batches = [Batch(g.expires_at, g.quantity) for g in goods if g.expires_at]
    named: JsonObject = goods[0].named | batches_note(batches)
    lots = [
        {"serial": 1, "units": g.quantity, "unit_price": g.unit_price, "paid_in": g.price.currency}
        for g in goods
        if g.price
    ]
    return named | {"lots": lots} if lots else named
