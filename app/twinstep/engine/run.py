"""The one runner: the inline copy, the late copy, the queue baseline and operators all use it."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Literal, TypeVar

from twinstep.core.backoff import Backoff
from twinstep.core.clock import US_PER_S
from twinstep.core.dice import Dice
from twinstep.core.errors import Conflict, Rejected, Unavailable, Unreadable
from twinstep.core.plan import Rules
from twinstep.core.rows import Delete, Key, Put, Row, Write, next_version
from twinstep.core.state import is_shared
from twinstep.core.steps import Applied, Call, Outcome, Refused, RemoteStep
from twinstep.core.transaction import (
    START_WITHIN_S,
    TRANSACTIONS,
    Copy,
    StepRecord,
    Transaction,
    transaction_key,
)
from twinstep.engine.announcements import Announcements
from twinstep.engine.bulkhead import Busy
from twinstep.engine.draft import Draft
from twinstep.engine.environment import Environment
from twinstep.engine.overlay import NotRead
from twinstep.engine.signals import Signal, SignalName

_CONFLICT_TRIES = 30
_OUTAGE_TRIES = 3
_REMOTE_TRIES = 3
_REMOTE_TIMEOUT_S = 25
_RENEW_WITHIN_S = 24 * 3600
_EXPIRED = Refused("expired", "It could not start in time. Nothing was charged.")
_CANCELLED = Refused("cancelled", "An operator cancelled it. Anything charged was refunded.")

Goal = Literal["finish", "store", "hop", "cancel"]
"""Go to the end; only store it; stop where `queue` mode hops; or turn back to the start."""
T = TypeVar("T")


class _NeedsSharedRows(Exception):
    """The run must give up its place, and queue for the shared rows that it has come to."""


class Run:
    """One copy's attempt at one transaction. Any number may race: each commit has one winner."""

    def __init__(
        self,
        environment: Environment,
        transaction: Transaction,
        by: Copy,
        goal: Goal = "finish",
        hedge: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.transaction = transaction
        """The latest that this copy knows. It has no commits until it is stored."""
        self.committed = False
        self.reached_out = False
        """Whether it has made any call, after which its outcome is no longer surely nothing."""
        late = by in ("late", "queue")
        self._bulkhead = environment.late_bulkhead if late else environment.inline_bulkhead
        self._shared_rows: set[Key] = set()
        self._environment = environment
        self._by: Copy = by
        self._goal = goal
        self._hedge = hedge
        self._fingerprint = transaction.fingerprint
        self._key = transaction_key(transaction.id)
        self._rows: dict[Key, Row | None] = {}
        self._dice: dict[str, Dice] = defaultdict(lambda: Dice(environment.random))
        self._answer: tuple[StepRecord, Outcome] | None = None
        self._attempted: list[Transaction] = []
        self._at_hop = False
        self._announcements = Announcements(
            environment.announcer, lambda took_s: self.signal("pushed", took_s)
        )
        if goal == "store" and hedge is None:
            # Most keys are new, so the baseline writes first and reads only after a conflict.
            self._rows[self._key] = None

    async def drive(self) -> None:
        """Reach the goal, or raise. An error never means that nothing was written."""
        async with self._announcements:
            while not self._arrived:
                try:
                    async with self._turn():
                        await self._commit_until_remote_step()
                except _NeedsSharedRows:
                    continue
                if not self._arrived:
                    await self._call_remote_step()
            await self._outlive_own_hedge()

    def signal(self, name: SignalName, took_s: float = 0) -> None:
        for observe in self._environment.observers:
            observe(Signal(name, self.transaction, self._by, took_s))

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """The general place comes last, so that waiting for a player or a row holds none."""
        environment = self._environment
        async with AsyncExitStack() as held:
            await held.enter_async_context(environment.player_turns.of(self._player))
            for key in sorted(self._shared_rows):
                await held.enter_async_context(self._bulkhead.place(key.partition))
                await held.enter_async_context(environment.shared_row_turns.of(key))
            if self._by == "inline":
                await held.enter_async_context(environment.inline_places)
            yield

    @property
    def _arrived(self) -> bool:
        if self._by == "inline" and self.transaction.fingerprint != self._fingerprint:
            # The key belongs to another request, which its own messages will finish.
            return True
        stored = bool(self.transaction.commits)
        return self.transaction.final or self._at_hop or (self._goal == "store" and stored)

    async def _commit_until_remote_step(self) -> None:
        conflicts, outages = Backoff(_CONFLICT_TRIES), Backoff(_OUTAGE_TRIES)
        while not self._arrived:
            try:
                if not await self._advance():
                    return
            except Conflict as conflict:
                self.signal("conflict")
                self._rows.clear()
                await conflicts.pause_or_raise(conflict)
            except Unavailable as outage:
                # The commit may have landed. The next read will tell.
                if not self._arrived:
                    self._rows.clear()
                    await outages.pause_or_raise(outage)

    async def _advance(self) -> bool:
        """Make one read or one commit. False means that a remote step must be called first."""
        rules = await self._environment.archive.get(self.transaction.catalog)
        draft = Draft(self.transaction, self._rows, rules, self._dice)
        if self._overdue():
            draft.refuse(_EXPIRED)
        try:
            if self._key not in self._rows:
                raise NotRead(self._key)
            if self._goal != "store":
                self._fill(draft, rules)
        except NotRead as unread:
            ahead = () if self._goal == "store" else draft.reads()
            await self._read({unread.key, *ahead, *self._announcements.reads(self._player)})
            return True
        # A remote step waits for a stored `started`, so that no copy can expire it mid-call.
        calling = not draft.moved and self._goal != "store" and not self.transaction.refusal
        if not draft.moved and self.transaction.started:
            return False
        await self._commit(*draft.finish(self._now_us(), self._by, started=calling))
        self._at_hop = self._goal == "hop" and draft.at_hop()
        return True

    def _fill(self, draft: Draft, rules: Rules) -> None:
        if self._goal == "cancel" and not self.transaction.refusal:
            self._check_cancellable(rules)
            draft.refuse(_CANCELLED)
        elif self._answer and self._answer[0] == self.transaction.current:
            draft.accept_answer(self._answer[1])
        draft.run_table_steps()

    def _check_cancellable(self, rules: Rules) -> None:
        step = self.transaction.current
        assert step is not None
        if self.transaction.delivering:
            raise Rejected("not_cancellable", "Delivery has begun, so it can only be retried.")
        if self.transaction.started and isinstance(rules.step(step.action, step.args), RemoteStep):
            raise Rejected("not_cancellable", f"{step.action} may have applied, so retry it.")

    def _overdue(self) -> bool:
        waited_us = self._now_us() - self.transaction.accepted_at_us
        idle = not self.transaction.started and not self.transaction.refusal
        return idle and waited_us > START_WITHIN_S * US_PER_S

    async def _read(self, keys: Iterable[Key]) -> None:
        unread = sorted(key for key in keys if key not in self._rows)
        if shared := {key for key in unread if is_shared(key)} - self._shared_rows:
            self._shared_rows |= shared
            raise _NeedsSharedRows
        self.reached_out = True
        fetching = self._fetch(unread)
        if self._hedge is None:
            await fetching
            return
        # Both run to their end, so a finished transaction is replayed even with the queue down.
        # The send is the slower of the two, so it starts first.
        for result in await asyncio.gather(self._send_hedge(), fetching, return_exceptions=True):
            if isinstance(result, BaseException):
                raise result

    async def _fetch(self, keys: Sequence[Key]) -> None:
        found, took_s = await _timed(self._environment.store.read(keys))
        self._rows.update({key: found.get(key) for key in keys})
        if self._key in keys:
            self._adopt(found.get(self._key))
        self.signal("read", took_s)

    def _adopt(self, row: Row | None) -> None:
        if row is None:
            if self.transaction.commits:
                raise Unreadable(f"the record of transaction {self.transaction.id} is gone")
            return
        stored = TRANSACTIONS.decode(row.data)
        if stored.is_fence and row.version == self.transaction.replaces:
            return
        landed = any(tried.commits[-1] in stored.commits for tried in self._attempted)
        self._attempted.clear()
        if landed:
            self._move_to(stored, took_s=0)
        else:
            self.transaction = stored

    async def _send_hedge(self) -> None:
        if self._hedge is not None:
            _, took_s = await _timed(self._hedge())
            self._hedge = None
            self.signal("enqueued", took_s)

    async def _commit(self, after: Transaction, writes: Sequence[Write]) -> None:
        # Hedge first: nothing is written until a message exists that would finish the job.
        await self._send_hedge()
        self.reached_out = True
        self._attempted.append(after)
        _, took_s = await _timed(self._environment.store.commit(writes))
        self._attempted.clear()
        for write in writes:
            if isinstance(write, Put | Delete):
                self._rows[write.key] = write.row if isinstance(write, Put) else None
        self._move_to(after, took_s)

    def _move_to(self, after: Transaction, took_s: float) -> None:
        before, self.transaction = self.transaction, after
        self.committed = True
        self.signal("committed", took_s)
        self._announcements.add(before, after, self._rows)

    async def _call_remote_step(self) -> None:
        record = self.transaction.current
        assert record is not None
        rules = await self._environment.archive.get(self.transaction.catalog)
        step = rules.step(record.action, record.args)
        assert isinstance(step, RemoteStep)
        call = Call(self._player, self.transaction.operation(record.id))
        unknowns = Backoff(_REMOTE_TRIES, first_s=0.05)
        while True:
            try:
                async with self._bulkhead.place(record.action):
                    with self._bulkhead.breaker(record.action):
                        outcome, took_s = await _timed(_ask(step, call, record))
                break
            except Busy:
                raise
            except Exception as unknown:
                await unknowns.pause_or_raise(unknown)
        self._answer = record, outcome
        self.signal("called", took_s)

    async def _outlive_own_hedge(self) -> None:
        """A replay sends messages too, and they must not find its record expired and buy again."""
        row, now_us = self._rows.get(self._key), self._now_us()
        if (
            self._by != "inline"
            or row is None
            or row.expires_at_s is None
            or self.transaction.is_fence
        ):
            return
        if row.expires_at_s < now_us // US_PER_S + _RENEW_WITHIN_S:
            renewed = self.transaction.to_row(next_version(now_us, row))
            await self._environment.store.commit([Put(renewed, row.version)])

    @property
    def _player(self) -> str:
        return self.transaction.player

    def _now_us(self) -> int:
        return self._environment.clock.now_us()


async def _ask(step: RemoteStep, call: Call, record: StepRecord) -> Outcome:
    async with asyncio.timeout(_REMOTE_TIMEOUT_S):
        if record.status == "applied":
            await step.undo(call, record.result)
            return Applied()
        outcome = await step.apply(call)
    # Anything else, such as a forgotten `return`, must not be taken for a refusal and refunded.
    if not isinstance(outcome, Applied | Refused):
        raise TypeError(f"{record.action} returned {outcome!r}, not Applied or Refused")
    return outcome


async def _timed(work: Awaitable[T]) -> tuple[T, float]:
    loop = asyncio.get_running_loop()
    began = loop.time()
    return await work, loop.time() - began
