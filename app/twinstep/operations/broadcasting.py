"""Sends and withdraws broadcasts. Each is one commit of two rows: its own and the staff log's."""

from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256

from pydantic_core import to_json

from twinstep.core.acts import Act
from twinstep.core.backoff import Backoff
from twinstep.core.clock import US_PER_S, to_datetime, to_us
from twinstep.core.errors import Conflict, Rejected
from twinstep.core.ports import Clock, Store
from twinstep.core.reading import read_row
from twinstep.core.rows import Key, Put, Row, next_version, version_of
from twinstep.core.transaction import RETENTION_S
from twinstep.economy.catalog import Catalog
from twinstep.economy.expiry.dates import lateness
from twinstep.economy.inbox.broadcasts import (
    BROADCASTS,
    MAX_BROADCASTS,
    Broadcast,
    Broadcasts,
    broadcast_id,
    broadcast_key,
)
from twinstep.economy.rewards import GiftReward
from twinstep.operations.staff_log import StaffLog

_TRIES = 5


class Broadcasting:
    def __init__(self, broadcasts: Broadcasts, store: Store, clock: Clock, log: StaffLog) -> None:
        self._broadcasts = broadcasts
        self._store = store
        self._clock = clock
        self._log = log

    async def send(
        self,
        catalog: Catalog,
        message: str,
        rewards: Sequence[GiftReward],
        expires_at: datetime,
        act: Act,
        key: str | None = None,
    ) -> Broadcast:
        """A repeat returns the first. With no key, whatever says the same is a repeat."""
        goods = [reward.goods() for reward in rewards]
        fingerprint = _digest(
            [message, [g.model_dump(exclude_none=True) for g in goods], expires_at]
        )
        digest = fingerprint if key is None else _digest(key)
        row_key, conflicts = broadcast_key(digest), Backoff(_TRIES)
        while not (row := await read_row(self._store, row_key)):
            now_us = self._clock.now_us()
            sent = Broadcast(
                id=broadcast_id(now_us, digest),
                goods=[each.translate_ids(catalog.renames.first) for each in goods],
                message=message,
                sent_at=to_datetime(now_us),
                expires_at=catalog.instant(expires_at),
                fingerprint=fingerprint,
            )
            await self._check(sent, rewards, catalog)
            try:
                return await self._commit(row_key, sent, None, act)
            except Conflict as conflict:
                await conflicts.pause_or_raise(conflict)
        self._broadcasts.forget()
        earlier = BROADCASTS.decode(row.data)
        if earlier.fingerprint != fingerprint:
            raise Rejected("idempotency_key_reused", "This key was already used with another body.")
        return earlier

    async def withdraw(self, entry_id: str, act: Act) -> Broadcast:
        """What has been claimed stays claimed. A repeat changes nothing."""
        conflicts = Backoff(_TRIES)
        while row := await self._broadcasts.row(entry_id):
            found = BROADCASTS.decode(row.data)
            if found.withdrawn_at:
                self._broadcasts.forget()
                return found
            withdrawn = found.model_copy(update={"withdrawn_at": to_datetime(self._clock.now_us())})
            try:
                return await self._commit(row.key, withdrawn, row, act)
            except Conflict as conflict:
                await conflicts.pause_or_raise(conflict)
        raise Rejected("broadcast_not_found", "There is no such broadcast.")

    async def _check(self, new: Broadcast, rewards: Sequence[GiftReward], catalog: Catalog) -> None:
        for reward in rewards:
            for _, problem in catalog.reward_problems(reward):
                raise Rejected("invalid_request", f"rewards: {problem}")
            for problem in lateness(reward.goods(), catalog, new.sent_at):
                raise Rejected("invalid_request", f"rewards: {problem}")
        if not new.is_live(new.sent_at):
            raise Rejected("invalid_request", f"expires_at {new.expires_at} has already passed")
        now_s = to_us(new.sent_at) // US_PER_S
        if (
            sum(_kept_until_s(each) > now_s for each in await self._broadcasts.read_all())
            >= MAX_BROADCASTS
        ):
            detail = f"Up to {MAX_BROADCASTS} broadcasts may be live or under 30 days old."
            raise Rejected("invalid_request", detail)

    async def _commit(self, key: Key, new: Broadcast, read: Row | None, act: Act) -> Broadcast:
        version = next_version(self._clock.now_us(), read)
        row = Row(key, version, BROADCASTS.encode(new), _kept_until_s(new))
        details = new.model_dump(mode="json", include={"id", "message", "expires_at"})
        details["rewards"] = [goods.model_dump(exclude_none=True) for goods in new.goods]
        try:
            await self._store.commit([Put(row, version_of(read)), *self._log.writes(act, details)])
        finally:
            self._broadcasts.forget()
        return new


def _kept_until_s(broadcast: Broadcast) -> int:
    """While it can be claimed, and for as long as any idempotency key is remembered."""
    ends_us = to_us(broadcast.withdrawn_at or broadcast.expires_at)
    return max(ends_us // US_PER_S + 1, to_us(broadcast.sent_at) // US_PER_S + RETENTION_S)


def _digest(value: object) -> str:
    return sha256(to_json(value)).hexdigest()[:24]
