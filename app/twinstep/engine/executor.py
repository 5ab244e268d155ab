"""Where transactions come in: from a caller, from the queue, or from an operator."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from twinstep.core.backoff import Backoff
from twinstep.core.errors import Conflict, Rejected, TwinstepError, Unavailable
from twinstep.core.plan import Plan
from twinstep.core.rows import Put, next_version, version_of
from twinstep.core.transaction import (
    STEP_MESSAGES,
    TRANSACTIONS,
    Transaction,
    transaction_key,
)
from twinstep.engine.accept import (
    HEDGE_DELAY_S,
    Options,
    Request,
    accept,
    fence,
    hedge_messages,
    successor_message,
)
from twinstep.engine.admission import Admission, Overloaded
from twinstep.engine.bulkhead import Busy
from twinstep.engine.environment import Environment
from twinstep.engine.run import Goal, Run
from twinstep.engine.single_flight import SingleFlight

_FENCE_TRIES = 5
_log = logging.getLogger(__name__)


class Executor:
    """Every transaction that it accepts ends in delivery or an exact refund, once."""

    def __init__(self, environment: Environment, admission: Admission | None = None) -> None:
        self._environment = environment
        self._admission = admission or Admission()
        self._look_ups = SingleFlight[Transaction | None]()
        # Not an unfinished run: the next copy may be the very successor that it sent.
        self._runs = SingleFlight[Run](
            lambda run: run.transaction.final and not run.transaction.is_fence
        )

    async def submit(
        self, request: Request, plan: Callable[[], Plan], options: Options
    ) -> Transaction:
        """Run a transaction now, and return it as it is stored: final, or certain to become so.

        Raises Rejected if nothing was started, and Unavailable if the outcome is unknown.
        """
        with self._admission.admit(request.player, rate_limited=not request.admin):
            loop = asyncio.get_running_loop()
            began = loop.time()
            try:
                accepted = accept(request, plan(), options, self._environment.clock.now_us())
            except Rejected as rejection:
                return await self._replay_or_raise(request, rejection, options)
            deadline = began + options.deadline_s
            run = await self._run_inline(accepted, options, deadline)
            found = run.transaction
            # A rejection does not use up its key, but it voids a try that began before it.
            if found.is_fence and found.accepted_at_us <= accepted.accepted_at_us:
                accepted = replace(accepted, replaces=found.commits[-1].at_us)
                run = await self._run_inline(accepted, options, deadline)
            if run.transaction.is_fence:
                raise _unknown()
            _check_same_request(run.transaction, request)
            run.signal("answered", loop.time() - began)
            return run.transaction

    async def handle(self, body: str) -> None:
        """Run a late copy. It returns only once the message is safe to delete."""
        message = STEP_MESSAGES.decode_message(body)
        # If this copy is the first to store it, this is the one message known to exist.
        latest = replace(message.transaction, outbox=message.id)
        if latest.mode != "queue":
            # Nearly always it is final, so look at the record alone before reading any state.
            latest = await self._look_ups.share(latest.id, partial(self.find, latest.id)) or latest
        if latest.final:
            run = await self._run_message(latest)
        else:
            # A copy that waits for another holds a place in the worker too.
            waiting = self._environment.late_bulkhead.place("waiting for another copy", 0)
            async with waiting if latest.id in self._runs else nullcontext():
                run = await self._runs.share(latest.id, partial(self._run_message, latest))
        transaction = run.transaction
        # The baseline has one message at a time, so whichever sees the end is the outbox.
        is_outbox = message.id == transaction.outbox or transaction.mode == "queue"
        if transaction.final and is_outbox and self._environment.topic:
            await self._environment.topic.publish(transaction.events())

    async def find(self, transaction_id: str) -> Transaction | None:
        key = transaction_key(transaction_id)
        row = (await self._environment.store.read([key])).get(key)
        stored = TRANSACTIONS.decode(row.data) if row else None
        return None if stored and stored.is_fence else stored

    async def retry(self, transaction: Transaction) -> None:
        """Queue a stored transaction again. If it is final, only its events are repeated."""
        await self._environment.queue.send([successor_message(transaction)])

    async def cancel(self, transaction: Transaction) -> Transaction:
        """Refund a stored transaction and block its late copies, unless it has become final.

        Raises Rejected("not_cancellable") if anything was, or may have been, given for the charge.
        """
        messages = [successor_message(transaction)]
        hedge = partial(self._environment.queue.send, messages, delay_s=HEDGE_DELAY_S)
        run = Run(self._environment, transaction, "operator", "cancel", hedge)
        await run.drive()
        return run.transaction

    def _inline_run(self, accepted: Transaction, options: Options) -> Run:
        if options.mode == "queue":
            return Run(self._environment, accepted, "inline", "store")
        messages = hedge_messages(accepted)
        hedge = partial(self._environment.queue.send, messages, delay_s=HEDGE_DELAY_S)
        goal: Goal = "store" if options.respond_async else "finish"
        return Run(self._environment, accepted, "inline", goal, hedge)

    async def _run_inline(self, accepted: Transaction, options: Options, deadline: float) -> Run:
        run = self._inline_run(accepted, options)
        try:
            async with asyncio.timeout_at(deadline):
                await run.drive()
                if _may_lack_a_message(run.transaction):
                    await self._enqueue(run)
        except Exception as error:
            if isinstance(error, Busy) and not run.reached_out:
                raise Overloaded(
                    "overloaded", "Too many want the same thing. Try again."
                ) from error
            _log.warning(
                "inline copy stopped: %r",
                error,
                extra={"transaction": run.transaction.id},
                exc_info=not isinstance(error, TwinstepError | TimeoutError),
            )
            if not run.transaction.commits or _may_lack_a_message(run.transaction):
                raise _unknown() from error
        return run

    async def _replay_or_raise(
        self, request: Request, rejection: Rejected, options: Options
    ) -> Transaction:
        """A product that is gone today may have been bought with this very key yesterday."""
        try:
            async with asyncio.timeout(options.deadline_s):
                stored = await self._find_or_fence(request, rejection)
                if stored and _may_lack_a_message(stored):
                    await self.retry(stored)
        except (TimeoutError, Conflict) as error:
            raise _unknown() from error
        if stored is None:
            raise rejection
        _check_same_request(stored, request)
        return stored

    async def _find_or_fence(self, request: Request, rejection: Rejected) -> Transaction | None:
        """An earlier try may still be on its way, so a rejection is true only once it is stored."""
        store, key = self._environment.store, transaction_key(request.transaction_id)
        conflicts = Backoff(_FENCE_TRIES)
        while True:
            row = (await store.read([key])).get(key)
            if row and not (stored := TRANSACTIONS.decode(row.data)).is_fence:
                return stored
            now_us = self._environment.clock.now_us()
            version = next_version(now_us, row)
            marker = fence(request, rejection, now_us, version).to_row(version)
            try:
                await store.commit([Put(marker, version_of(row))])
                return None
            except Conflict as conflict:
                await conflicts.pause_or_raise(conflict)

    async def _run_message(self, latest: Transaction) -> Run:
        if latest.mode == "queue" and not latest.final:
            run = Run(self._environment, latest, "queue", "hop")
        else:
            run = Run(self._environment, latest, "late")
        await run.drive()
        if not run.transaction.final:
            await self._enqueue(run)
        elif not run.committed:
            run.signal("noop")
        return run

    async def _enqueue(self, run: Run) -> None:
        loop = asyncio.get_running_loop()
        began = loop.time()
        await self.retry(run.transaction)
        run.signal("enqueued", loop.time() - began)


def _may_lack_a_message(stored: Transaction) -> bool:
    """The baseline's first commit comes before its send, so whoever answers for it must send."""
    return stored.mode == "queue" and len(stored.commits) == 1


def _check_same_request(stored: Transaction, request: Request) -> None:
    if stored.fingerprint != request.fingerprint:
        raise Rejected("idempotency_key_reused", "This key was already used with another body.")


def _unknown() -> Unavailable:
    return Unavailable("The outcome is unknown. Try again with the same key.")
