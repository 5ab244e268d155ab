"""Expiry: its checks and what its player sees. The wallet's steps give and take it."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from pydantic import BaseModel, Field

from twinstep.core.codec import JsonObject
from twinstep.core.paging import Entries, Paging
from twinstep.economy.catalog import Catalog
from twinstep.economy.changes import Comparison, Difference
from twinstep.economy.expiry.audit import RULES
from twinstep.economy.expiry.dates import lateness, with_expiry
from twinstep.economy.fields import Problem, within
from twinstep.economy.inbox.steps import SendGift
from twinstep.economy.mechanic import Mechanic, Player
from twinstep.economy.offers import Offer
from twinstep.economy.wallet.model import Wallet
from twinstep.economy.wallet.steps import Deposit


class BatchView(BaseModel):
    currency: str = Field(examples=["gem"])
    amount: int = Field(examples=[100])
    expires_at: datetime
    expired: bool = Field(description="It has left the balance, and is not yet in the history.")


async def get_expiring(player: Player, paging: Paging) -> Entries[BatchView]:
    """Free currency that expires, soonest first within each currency. `limit` counts currencies."""
    wallets, cursor = await player.page(Wallet, paging)
    batches = [
        BatchView(currency=name, amount=units, expires_at=at, expired=at <= player.now)
        for name, wallet in wallets.items()
        for at, units in wallet.expiring
    ]
    return Entries(entries=batches, next=cursor)


def _given_too_late(offer: Offer, catalog: Catalog, now: datetime | None) -> Iterator[str]:
    if now:
        given = [step.goods() for step in offer.steps_of(Deposit)]
        given += (reward.goods() for gift in offer.steps_of(SendGift) for reward in gift.rewards)
        for goods in given:
            yield from lateness(goods, catalog, now)


def _warnings(catalog: Catalog) -> Iterator[Problem]:
    for name, currency in catalog.currencies.items():
        if currency.expires and currency.spend == "paid_first":
            message = "this changes nothing: all its free currency expires, and so is spent first"
            yield ("currencies", name, "spend"), message
    for name, product in catalog.products.items():
        ends_at = product.ends_at and catalog.instant(product.ends_at)
        for place, part in (product.stages | {(): product}).items():
            where = ("products", name, *place, "acquire")
            yield from within(where, _outlasted(part.acquire, ends_at, catalog))
    for name, pack in catalog.packs.items():
        for key, steps in {"acquire": pack.acquire, "first_time": pack.first_time}.items():
            yield from within(("packs", name, key), _outlasted(steps, None, catalog))


def _outlasted(
    steps: Sequence[JsonObject], ends_at: datetime | None, catalog: Catalog
) -> Iterator[Problem]:
    for index, step in enumerate(steps):
        if step["action"] == Deposit.action:
            goods = with_expiry(Deposit.model_validate(step, extra="ignore").goods(), catalog)
            if goods.expires_at and (not ends_at or ends_at > goods.expires_at):
                yield (index,), f"this is still on sale once the {goods.currency} has expired"


def _differences(comparison: Comparison) -> Iterator[Difference]:
    """No loss, but whoever extends an event would expect otherwise."""
    for _, name, old, new in comparison.pairs("currencies"):
        if not (old and new):
            continue
        before, after = (
            (each.expires_at and catalog.instant(each.expires_at), each.expires_after_days)
            for each, catalog in ((old, comparison.old), (new, comparison.new))
        )
        if before != after:
            held = "keeps the date that it was given with" if old.expires else "is not affected"
            yield Difference(f"currency {name}", f"what players already have {held}")


EXPIRY = Mechanic(
    warnings=_warnings,
    offer_problems=_given_too_late,
    views={"wallet/expiring": get_expiring},
    audit_rules=RULES,
    differences=_differences,
)
