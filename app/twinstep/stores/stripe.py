"""Stripe Checkout, by its signed webhook. Nothing here calls Stripe."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from twinstep.core.clock import US_PER_S, to_datetime
from twinstep.core.errors import Misconfigured
from twinstep.core.payments import ORDER_PATTERN, Payment, RefundNotice
from twinstep.core.ports import Clock, Store
from twinstep.stores.money import stripe_money
from twinstep.stores.stripe_tally import Dispute, FailedRefund, Refunded, Tally, update_tally
from twinstep.stores.verifier import Verified, invalid_notice, invalid_receipt, require_library

STRIPE = "stripe"
_TOLERANCE_S = 300
_SESSION_EVENTS = ("checkout.session.completed", "checkout.session.async_payment_succeeded")
_REFUND_EVENTS = ("refund.failed", "refund.updated", "charge.refund.updated")

Id = Annotated[str, Field(pattern=ORDER_PATTERN, max_length=255)]
Amount = Annotated[int, Field(ge=0)]


class _Data(BaseModel):
    object: dict[str, Any]


class _Event(BaseModel):
    type: str
    created: int = Field(ge=0, lt=2**33)
    livemode: bool
    account: str | None = None
    data: _Data


class _OfPayment(BaseModel):
    id: Id
    payment_intent: Id | None = None

    def add_to(self, event: _Event, tally: Tally) -> None:
        raise NotImplementedError


class _Session(_OfPayment):
    mode: str = "payment"
    payment_status: str
    amount_total: Amount | None = None
    currency: str | None = Field(None, pattern="^[A-Za-z]{3}$")
    client_reference_id: str | None = None
    metadata: dict[str, Any] | None = None

    @property
    def is_paid(self) -> bool:
        free = self.mode == "payment" and self.payment_status == "no_payment_required"
        return free or self.payment_status == "paid"

    def add_to(self, event: _Event, tally: Tally) -> None:
        tally.total = tally.total or self.amount_total or 0

    def payment(self, event: _Event) -> Payment:
        metadata, price = self.metadata or {}, None
        if self.amount_total is not None and self.currency:
            price = stripe_money(self.amount_total, self.currency)
        written = str(metadata.get("quantity", 1)).strip()
        quantity = int(written) if written.isdecimal() and len(written) < 10 else 0
        return Payment(
            store=STRIPE,
            order=self.id,
            refund_id=self.payment_intent,
            # With no pack it is kept for an operator, which is better than a guess.
            pack=str(metadata["pack"]) if quantity and metadata.get("pack") else None,
            quantity=quantity or 1,
            price=price,
            player=self.client_reference_id or None,
            sandbox=not event.livemode,
            paid_at=to_datetime(event.created * US_PER_S),
        )


class _Charge(_OfPayment):
    amount: Amount
    amount_refunded: Amount

    def add_to(self, event: _Event, tally: Tally) -> None:
        tally.total = self.amount
        tally.refunded = max(tally.refunded, Refunded(event.created, self.amount_refunded))


class _Refund(_OfPayment):
    amount: Amount
    status: str | None = None
    created: int = 0

    def add_to(self, event: _Event, tally: Tally) -> None:
        if self.status in ("failed", "canceled"):
            # One that was cancelled may never have been counted in the charge's sum.
            counted_from_s = self.created if self.status == "canceled" else 0
            failure = FailedRefund(event.created, self.amount, counted_from_s)
            tally.failed[self.id] = min(tally.failed.get(self.id, failure), failure)


class _Dispute(_OfPayment):
    amount: Amount
    status: str

    def add_to(self, event: _Event, tally: Tally) -> None:
        closed = self.status in ("won", "lost", "prevented", "warning_closed")
        # A warning is an inquiry, for which no money has moved.
        kept = self.status in ("won", "prevented") or self.status.startswith("warning_")
        latest = Dispute(event.created, closed, 0 if kept else self.amount)
        tally.disputes[self.id] = max(tally.disputes.get(self.id, latest), latest)


class StripeCheckout:
    def __init__(self, secrets: str | None, store: Store, clock: Clock) -> None:
        # Several, for a secret that is being rolled, or for test mode beside live mode.
        self._secrets = (secrets or "").replace(",", " ").split()
        if not self._secrets:
            raise Misconfigured("set TWINSTEP_STRIPE_WEBHOOK_SECRET")
        require_library("stripe")
        self._store, self._clock = store, clock

    async def verify_receipt(self, receipt: str) -> Verified:
        raise invalid_receipt("Stripe's orders come by its webhook alone")

    async def verify_notice(self, body: bytes, headers: Mapping[str, str]) -> Verified:
        # In a thread, since the first call loads the library.
        if not await asyncio.to_thread(self._is_signed, body, headers.get("stripe-signature")):
            raise invalid_notice("its Stripe-Signature is missing, wrong or over 5 minutes old")
        try:
            event = _Event.model_validate_json(body)
            subject = _subject(event)
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"])) or "body"
            raise invalid_notice(f"its `{field}` is missing or malformed") from None
        if subject is None or (isinstance(subject, _Session) and not subject.is_paid):
            return Verified()
        payments = (subject.payment(event),) if isinstance(subject, _Session) else ()
        if not (intent := subject.payment_intent):
            return Verified(payments)
        tally = await update_tally(self._store, self._clock, intent, partial(subject.add_to, event))
        if not tally.share_changed_at_us:
            return Verified(payments)
        # Even if this event changed nothing, since its first try may have died at this point.
        at = to_datetime(tally.share_changed_at_us)
        reason = "dispute" if tally.disputes else "refund"
        refund = RefundNotice(store=STRIPE, order=intent, share=tally.share, at=at, reason=reason)
        return Verified(payments, [refund])

    def _is_signed(self, body: bytes, signature: str | None) -> bool:
        from stripe import SignatureVerificationError, WebhookSignature

        for secret in self._secrets:
            try:
                WebhookSignature.verify_header(body, signature, secret, _TOLERANCE_S)
            # The last two come of a body that is not UTF-8, and a signature that is not ASCII.
            except (SignatureVerificationError, UnicodeError, TypeError):
                continue
            return True
        return False


def _subject(event: _Event) -> _OfPayment | None:
    if event.account:  # A connected account's, whose owner can name any pack at any price.
        return None
    if event.type in _SESSION_EVENTS:
        return _Session.model_validate(event.data.object)
    if event.type == "charge.refunded":
        return _Charge.model_validate(event.data.object)
    if event.type in _REFUND_EVENTS:
        return _Refund.model_validate(event.data.object)
    if event.type.startswith("charge.dispute."):
        return _Dispute.model_validate(event.data.object)
    return None
