"""Erases a player by moving all that names them under a random alias.

It closes the gates of the id and the alias, so that no transaction starts on half of the rows. It
waits for requests in flight, moves rows until a scan finds none, and then forgets the alias.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random, SystemRandom

from twinstep.core.acts import Act
from twinstep.core.backoff import Backoff
from twinstep.core.erasure import Erasure, closed_gate, erasure_key, erasure_of, gate_key
from twinstep.core.errors import Conflict, Rejected, Unavailable
from twinstep.core.ports import Clock, Store
from twinstep.core.reading import read_row
from twinstep.core.rows import (
    MAX_COMMIT_BYTES,
    MAX_COMMIT_WRITES,
    MAX_ROW_BYTES,
    Check,
    Delete,
    Key,
    Put,
    Row,
    Write,
    kind_and_name,
    next_version,
    version_of,
)
from twinstep.core.transaction import TRANSACTION_PREFIX, TRANSACTIONS
from twinstep.economy.packs.accounts import Account
from twinstep.operations.mentions import ALIAS_PREFIX, Finding, Mentions
from twinstep.operations.personal_data import find_player
from twinstep.operations.staff_log import StaffLog
from twinstep.push.sockets import SocketOwner

_TRIES = 10
_NOT_KEPT = {Account.kind, SocketOwner.kind}
"""These only lead to the player. Kept, a token would send a newcomer's orders to the alias."""


@dataclass(frozen=True, slots=True)
class Erased:
    rows: int
    """How many this run moved, changed or deleted."""
    doubtful: list[Key]
    """The rows that were left with something in them that may be the id."""


class Eraser:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        player: str,
        *,
        in_flight_s: float,
        everywhere: bool = False,
        random: Random | None = None,
    ) -> None:
        """`in_flight_s` is the longest that a request, or its commit, can still be on its way."""
        self._store, self._clock, self._player = store, clock, player
        self._in_flight_s = in_flight_s
        self._everywhere = everywhere
        self._random = random or SystemRandom()
        self._alias = self._new_alias()
        self._key = erasure_key(player)
        self._moved = 0

    async def erase(self, act: Act) -> Erased:
        """Raises Rejected while a transaction is pending. After any error, run it again."""
        marker = await self._marker()
        if not _alias_in(marker):
            findings = await self._find()
            if marker and not _changing(findings):
                return self._report(findings)
            marker = await self._begin(act)
        assert marker is not None
        self._alias = _alias_in(marker) or self._alias
        await asyncio.sleep(self._in_flight_s)
        for _ in range(_TRIES):
            findings = await self._find(begun=True)
            # A conflict is a row that has changed since the scan, which the next scan will bring.
            with suppress(Conflict):
                if changing := _changing(findings):
                    await self._move(changing, marker)
                else:
                    await self._finish(marker)
            if version_of(await self._marker()) != marker.version:  # Perhaps by a rival.
                return self._report(findings)
        raise Unavailable("the player's rows keep changing, so run it again")

    def _new_alias(self) -> str:
        return f"{ALIAS_PREFIX}{self._random.getrandbits(64):016x}"

    async def _marker(self) -> Row | None:
        return await read_row(self._store, self._key)

    async def _find(self, *, begun: bool = False) -> list[Finding]:
        findings = await find_player(
            self._store, self._player, self._alias, everywhere=self._everywhere
        )
        for row in (found.row for found in _changing(findings)):
            if row.pending_since_us is not None:
                so_far = (
                    "The player can start no other meanwhile" if begun else "Nothing was erased"
                )
                raise Rejected(
                    "transaction_pending",
                    f"Transaction {TRANSACTIONS.decode(row.data).id} is pending. {so_far}. "
                    "Let a worker finish it, or cancel it, and then erase again.",
                )
        return findings

    async def _begin(self, act: Act) -> Row:
        """One commit picks the alias, closes both gates and logs the act."""
        hidden = Mentions(self._player, "(erased)")
        actor = "(erased)" if act.actor == self._player else act.actor
        act = Act(act.kind, actor, act.reason and hidden.in_prose(act.reason))
        gate, conflicts = gate_key(self._player), Backoff(_TRIES)
        while True:
            rows = await self._store.read([self._key, gate])
            if _alias_in(rows.get(self._key)):
                return rows[self._key]
            now_us = self._clock.now_us()
            version = next_version(now_us, *rows.values())
            marker = Erasure(now_us, self._alias).to_row(self._player, version)
            gates = [closed_gate(each, version) for each in (self._player, self._alias)]
            writes = [Put(row, version_of(rows.get(row.key))) for row in (marker, *gates)]
            try:
                await self._store.commit([*writes, *StaffLog(self._store, self._clock).writes(act)])
            except Conflict as conflict:
                await conflicts.pause_or_raise(conflict)
            else:
                return marker

    async def _move(self, findings: Sequence[Finding], marker: Row) -> None:
        # The check stops a slow rival from taking a newcomer's rows once the erasure is over.
        running = Check(self._key, marker.version)
        for batch in _batches([found for found in findings if found.own]):
            await self._commit(batch, running)
            self._moved += len(batch)
        for found in findings:
            if not found.own:
                await self._move_busy(found, running)

    async def _move_busy(self, found: Finding, running: Check) -> None:
        """Others go on writing a row such as a guild's, faster than the table can be scanned."""
        key, conflicts = found.row.key, Backoff(_TRIES)
        latest: Finding | None = found
        while latest and _changing([latest]) and latest.row.pending_since_us is None:
            try:
                await self._commit([latest], running)
            except Conflict as conflict:
                await conflicts.pause_or_raise(conflict)
                row = await read_row(self._store, key)
                latest = found.by.find(row) if row else None
            else:
                self._moved += 1
                return

    async def _commit(self, findings: Sequence[Finding], running: Check) -> None:
        """A row that was made anew since its namesake moved gets a second alias, to keep both."""
        arriving = [found.aliased.key for found in findings if found.aliased.key != found.row.key]
        taken = await self._store.read(arriving) if arriving else {}
        writes: list[Write] = [running]
        for found in findings:
            by = found.by.with_alias(self._new_alias()) if found.aliased.key in taken else None
            writes += _writes((by and by.find(found.row)) or found)
        await self._store.commit(writes)

    async def _finish(self, marker: Row) -> None:
        now_us = self._clock.now_us()
        finished = Erasure(now_us).to_row(self._player, next_version(now_us, marker))
        gates = [Delete(gate_key(each), marker.version) for each in (self._player, self._alias)]
        await self._store.commit([Put(finished, marker.version), *gates])

    def _report(self, findings: Sequence[Finding]) -> Erased:
        return Erased(self._moved, [found.aliased.key for found in findings if found.doubtful])


def _alias_in(marker: Row | None) -> str | None:
    """Only an erasure that is under way has one."""
    erasure = erasure_of(marker)
    return erasure.alias if erasure else None


def _changing(findings: Sequence[Finding]) -> list[Finding]:
    return [found for found in findings if found.aliased != found.row]


def _batches(findings: Sequence[Finding]) -> Iterator[list[Finding]]:
    batch: list[Finding] = []
    room = 0
    for found in findings:
        size = len(found.row.data.encode()) + len(found.aliased.data.encode())
        if batch and (size > room or 2 * len(batch) + 3 > MAX_COMMIT_WRITES):
            yield batch
            batch = []
        room = (room if batch else MAX_COMMIT_BYTES - MAX_ROW_BYTES) - size
        batch.append(found)
    if batch:
        yield batch


def _writes(found: Finding) -> list[Write]:
    """A row leaves and arrives in one commit, so no interruption can lose it or double it."""
    row, aliased = found.row, found.aliased
    if kind_and_name(row.key)[0] in _NOT_KEPT:
        return [Delete(row.key, row.version)]
    if aliased.key != row.key:
        # It keeps its version, by which the audit finds its place in the ledger.
        return [Delete(row.key, row.version), Put(aliased, None)]
    aliased = replace(aliased, version=row.version + 1)
    if row.key.partition.startswith(TRANSACTION_PREFIX):
        record = TRANSACTIONS.decode(aliased.data)
        if record.is_fence:  # A later try names the fence that it replaces by its commit.
            commit = replace(record.commits[-1], at_us=aliased.version)
            aliased = replace(record, commits=(commit,)).to_row(aliased.version)
    return [Put(aliased, row.version)]
