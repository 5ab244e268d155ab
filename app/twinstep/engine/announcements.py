"""Pushes a run's events beside its commits, so that the next commit never waits for a socket."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Self

from twinstep.core.events import Event
from twinstep.core.rows import Key, Row
from twinstep.core.transaction import Transaction
from twinstep.engine.environment import Announcer

_TIMEOUT_S = 1
_log = logging.getLogger(__name__)


class Announcements:
    """Sends in order, never fails its run, and leaves no task behind when the block ends."""

    def __init__(self, announcer: Announcer | None, heard: Callable[[float], None]) -> None:
        self._announcer = announcer
        self._heard = heard
        self._tasks: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is asyncio.CancelledError:
            for task in self._tasks:
                task.cancel()
        if self._tasks:
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def reads(self, player: str) -> list[Key]:
        return list(self._announcer.reads(player)) if self._announcer else []

    def has_listener(self, transaction: Transaction, rows: Mapping[Key, Row | None]) -> bool:
        return any(rows.get(key) for key in self.reads(transaction.player))

    def add(self, before: Transaction, after: Transaction, rows: Mapping[Key, Row | None]) -> None:
        whereabouts = {key: rows.get(key) for key in self.reads(after.player)}
        if self._announcer is None or not any(whereabouts.values()):
            return
        # The copy that died may have committed a draw and never pushed it.
        rescuing = after.commits[-1].by == "late" and not self._tasks
        known = set() if rescuing else {event.id for event in before.events()}
        events = [event for event in after.events() if event.id not in known]
        if events:
            sending = self._send(self._announcer, events, whereabouts, self._tasks[-1:])
            self._tasks.append(asyncio.create_task(sending))

    async def _send(
        self,
        announcer: Announcer,
        events: list[Event],
        whereabouts: Mapping[Key, Row | None],
        earlier: list[asyncio.Task[None]],
    ) -> None:
        if earlier:
            await asyncio.wait(earlier)
        loop = asyncio.get_running_loop()
        began = loop.time()
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                if await announcer.announce(events, whereabouts):
                    self._heard(loop.time() - began)
        except Exception as error:
            _log.warning("push failed: %r", error, extra={"transaction": events[0].transaction})
