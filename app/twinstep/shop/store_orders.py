"""From a store's receipt or notice to the books, and the jobs that Google Play needs after."""

import asyncio
import logging
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, replace

from twinstep.core.codec import JsonObject
from twinstep.core.errors import Rejected, Unavailable
from twinstep.core.names import GOOGLE_CATCH_UP_JOB, GOOGLE_CONSUME_JOB
from twinstep.core.payments import Payment, RefundNotice
from twinstep.core.ports import Clock
from twinstep.core.transaction import Transaction
from twinstep.engine.accept import Options
from twinstep.engine.admission import Admission
from twinstep.engine.executor import UNKNOWN
from twinstep.jobs.app import App
from twinstep.jobs.client import JobContext
from twinstep.jobs.runtime import JobRuntime
from twinstep.shop.payments import HeldOrder, Payments
from twinstep.shop.storefronts import Storefronts
from twinstep.stores.verifier import UNDATED, Verified, invalid_receipt

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Consume:
    package: str
    order: str


@dataclass(frozen=True, slots=True)
class CatchUp:
    page: str | None = None


@dataclass(frozen=True, slots=True)
class CaughtUp:
    voided: int
    taken_back: int
    next_page: str | None


class StoreOrders:
    """Whatever a method returns is durable, and each is safe to repeat."""

    def __init__(
        self,
        storefronts: Storefronts,
        payments: Payments,
        jobs: JobRuntime,
        admission: Admission,
        clock: Clock,
    ) -> None:
        self.storefronts = storefronts
        self._payments, self._jobs, self._admission, self._clock = payments, jobs, admission, clock
        built_in = App()
        built_in.job(GOOGLE_CONSUME_JOB)(self._consume)
        built_in.job(GOOGLE_CATCH_UP_JOB)(self._catch_up)
        jobs.add_built_in(built_in.jobs)
        payments.after_credit.append(self._after_credit)

    async def present(
        self, player: str, store: str, receipt: str, *, options: Options
    ) -> Transaction | HeldOrder:
        """Of a purchase with several orders, it returns the first that is not complete, if any."""
        verifier = self.storefronts.find(store)
        if verifier is None:
            raise invalid_receipt("the catalogue has no such store that takes receipts")
        # Or one player's made-up receipts could use up the studio's quota at the store.
        with self._admission.admit(player, rate_limited=True):
            verified = await _in_time(verifier.verify_receipt(receipt.strip()), options)
        outcomes = await self._book(verified, player, options)
        unfinished = (e for e in outcomes if isinstance(e, HeldOrder) or e.status != "completed")
        return next(unfinished, outcomes[0])

    async def hear(
        self, store: str, body: bytes, headers: Mapping[str, str], *, options: Options
    ) -> None:
        verifier = self.storefronts.find(store)
        if verifier is None:
            raise Rejected("store_not_found", "The catalogue has no such store that notifies.")
        verified = await _in_time(verifier.verify_notice(body, headers), options)
        await self._book(verified, None, options)

    async def catch_up(self, page: str | None, *, options: Options) -> CaughtUp:
        """Take back one page of the purchases that Google has voided."""
        google = self.storefronts.google(self.storefronts.google_package())
        listed, taken_back = await google.api.voided(page), 0
        for voided in listed.voided_purchases:
            for refund in await google.refunds_of(voided):
                taken_back += await self._take_back(refund, options)
        next_page = listed.token_pagination.next_page_token
        return CaughtUp(len(listed.voided_purchases), taken_back, next_page)

    async def _after_credit(self, credited: JsonObject) -> None:
        if package := credited.get("consume_in"):
            await self._consume_later(Consume(package, credited["order"]))

    async def _consume_later(self, consume: Consume) -> None:
        await self._jobs.client.enqueue(GOOGLE_CONSUME_JOB, consume, key="once")

    async def _book(
        self, verified: Verified, player: str | None, options: Options
    ) -> list[Transaction | HeldOrder]:
        # Refunds first, so that a crash in between leaves nothing in the wallet to be spent.
        for refund in verified.refunds:
            await self._take_back(refund, options)
        return [await self._credit(payment, player, options) for payment in verified.payments]

    async def _credit(
        self, payment: Payment, player: str | None, options: Options
    ) -> Transaction | HeldOrder:
        began_us = self._clock.now_us()
        outcome = await self._payments.credit(payment, player, options=options)
        if isinstance(outcome, HeldOrder) or outcome.status != "completed":
            return outcome
        # A repeat has no late copy. An admin may have credited it, or its job may have died.
        if payment.consume_in and outcome.accepted_at_us < began_us:
            await self._consume_later(Consume(payment.consume_in, payment.order))
        return outcome

    async def _take_back(self, refund: RefundNotice, options: Options) -> bool:
        """Says whether it may have been news."""
        if refund.at == UNDATED:
            facts = await self._payments.find(refund.store, refund.order, *refund.other_ids)
            order = facts.order
            # Not even if an admin has reversed it since: the next catch-up would undo that.
            if refund.share <= max([order.share, *(each.share for each in order.refunds)]):
                return False
            # Of two notices of one time the larger share wins, so a stale one gives nothing back.
            refund = replace(refund, at=order.notice.at) if order.notice else refund
        if (await self._payments.refund(refund, options=options)).refusal:
            raise Unavailable(UNKNOWN)
        return True

    async def _consume(self, job: Consume, context: JobContext) -> None:
        await self.storefronts.google(job.package).consume(job.order)

    async def _catch_up(self, job: CatchUp, context: JobContext) -> None:
        done = await self.catch_up(job.page, options=Options())
        _log.info("caught up", extra={"voided": done.voided, "taken_back": done.taken_back})
        if done.next_page:
            await context.client.enqueue(GOOGLE_CATCH_UP_JOB, CatchUp(done.next_page))


async def _in_time(verifying: Awaitable[Verified], options: Options) -> Verified:
    try:
        async with asyncio.timeout(options.deadline_s):
            return await verifying
    except TimeoutError as error:
        raise Unavailable(f"a store gave no answer in {options.deadline_s:g} s") from error
