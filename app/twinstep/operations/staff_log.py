"""The one log of what staff did. A transaction logs itself; every other act comes through here."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256

import orjson
from pydantic import BaseModel, Field

from twinstep.core.acts import ACT_PREFIX, LOG_PARTITIONS, LOGGED_ACTS, Act, LoggedAct
from twinstep.core.backoff import Backoff
from twinstep.core.clock import US_PER_S, to_datetime, to_us
from twinstep.core.codec import JsonObject
from twinstep.core.errors import Conflict
from twinstep.core.paging import Entries, Paging
from twinstep.core.ports import Clock, Store
from twinstep.core.rows import Key, Put, Row, Write
from twinstep.core.transaction import RETENTION_S

_TRIES = 5
_LAST_US = 10**16 - 1


class ActView(BaseModel):
    at: datetime
    act: str = Field(examples=["gift"])
    actor: str = Field(examples=["support-1"])
    reason: str | None = Field(examples=["Ticket 4821"])
    player: str | None = Field(examples=["p1"])
    transaction: str | None
    details: JsonObject = Field(description="What was asked for. It depends on the act.")


class StaffLog:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def writes(
        self,
        act: Act,
        details: JsonObject | None = None,
        *,
        player: str | None = None,
        transaction: str | None = None,
    ) -> Sequence[Write]:
        """For an act that is one commit: add these to it, and it is logged if it lands."""
        act_id, now_us = secrets.token_hex(16), self._clock.now_us()
        logged = LoggedAct(act_id, now_us, act, player, transaction, details or {})
        return [logged.in_log(), logged.in_history()] if player else [logged.in_log()]

    async def record(
        self,
        act: Act,
        details: JsonObject | None = None,
        *,
        player: str | None = None,
        transaction: str | None = None,
        key: str | None = None,
    ) -> None:
        """For any other act: call this first, so that none can take effect and be missing.

        Calls that have the same `key`, and say the same of the same kind of act, log it once.
        """
        writes = [*self.writes(act, details, player=player, transaction=transaction)]
        if key is not None:
            writes.append(self._once([act.kind, key, player, transaction, details]))
        conflicts = Backoff(_TRIES)
        while True:
            try:
                return await self._store.commit(writes)
            except Conflict as conflict:
                # An earlier call has it, or this very one, whose reply was lost.
                if await self._store.read([writes[-1].key]):
                    return None
                await conflicts.pause_or_raise(conflict)

    async def page(
        self, paging: Paging, *, since: datetime | None = None, until: datetime | None = None
    ) -> Entries[ActView]:
        """Newest first, from `since` up to but not including `until`. The default zone is UTC."""
        rows, cursor = await paging.merged(
            self._store,
            [Key(partition, ACT_PREFIX) for partition in LOG_PARTITIONS],
            start=_place(until) if until else None,
            stop=_place(since) if since else "",
        )
        return Entries(entries=[_view(LOGGED_ACTS.decode(row.data)) for row in rows], next=cursor)

    def _once(self, identity: object) -> Put:
        digest = sha256(orjson.dumps(identity, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]
        now_us = self._clock.now_us()
        key = Key(f"staff_key#{digest}", "staff_key#")
        return Put(Row(key, now_us, "{}", now_us // US_PER_S + RETENTION_S), None)


def _place(moment: datetime) -> str:
    at_us = to_us(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    return f"{min(max(0, at_us), _LAST_US):016d}"


def _view(logged: LoggedAct) -> ActView:
    return ActView(
        at=to_datetime(logged.at_us),
        act=logged.act.kind,
        actor=logged.act.actor,
        reason=logged.act.reason,
        player=logged.player,
        transaction=logged.transaction,
        details=logged.details,
    )
