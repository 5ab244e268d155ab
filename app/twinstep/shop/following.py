"""Keeps one process on the catalogue that was last published."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from twinstep.core.clock import US_PER_S
from twinstep.core.errors import TwinstepError, Unavailable, Unreadable
from twinstep.core.ports import Clock, Store
from twinstep.core.reading import read_row
from twinstep.core.rows import Key, Row
from twinstep.shop.publications import SCHEDULE_KEY, Schedule, Slot, versions_back_from
from twinstep.shop.versions import CatalogVersions

POLL_EVERY_S = 2
TRUSTED_FOR_S = 5

_log = logging.getLogger(__name__)


class Follower:
    """A server polls. A Lambda cannot while it is frozen, so it checks whenever one is due."""

    def __init__(self, store: Store, versions: CatalogVersions, clock: Clock) -> None:
        self._store = store
        self._versions = versions
        self._clock = clock
        self._schedule = Schedule()
        self._checked_at_us = 0
        self._tried: int | None = None
        self._taking = asyncio.Lock()
        self.problem = "no catalogue has been published: run `twinstep catalog publish`"
        """Why it has none to serve, if it has none."""

    @property
    def is_due(self) -> bool:
        # By the wall clock, which runs on while a process is frozen.
        now_us = self._clock.now_us()
        if abs(now_us - self._checked_at_us) > TRUSTED_FOR_S * US_PER_S:
            return True
        live = self._schedule.live(now_us)
        return live is not None and live.number != self._tried

    async def check(self, read: Callable[[Key], Awaitable[Row | None]] | None = None) -> None:
        """Take up what is live. Raises Unavailable if it cannot tell what that is."""
        asked_at_us = self._clock.now_us()
        try:
            schedule = Schedule.of(await (read or partial(read_row, self._store))(SCHEDULE_KEY))
        except Unreadable as error:
            if read:  # The fault may be in another of the rows that were read with it.
                return await self.check()
            self._report(f"the schedule of catalogues is unreadable: {error}")
            schedule = self._schedule
        async with self._taking:
            # Of two checks at once, the slower may have the older answer.
            if schedule.revision >= self._schedule.revision:
                self._schedule = schedule
            live = self._schedule.live(self._clock.now_us())
            if live and live.number != self._tried:
                await self._take_up(live)
                self._tried = live.number
            self._checked_at_us = asked_at_us
        return None

    async def catch_up(self) -> None:
        if self.is_due:
            await self._check_or_warn()

    async def poll(self) -> None:
        while True:
            now_us = self._clock.now_us()
            waits_s = [(s.starts_at_us - now_us) / US_PER_S for s in self._schedule.after(now_us)]
            await asyncio.sleep(min([POLL_EVERY_S, *waits_s]))
            await self._check_or_warn()

    async def _check_or_warn(self) -> None:
        try:
            await self.check()
        except TwinstepError as error:
            _log.warning("cannot look for a new catalogue: %r", error)

    async def _take_up(self, live: Slot) -> None:
        """It goes back to the last good one, so that old and new processes serve the same."""
        try:
            async for version in versions_back_from(self._store, live):
                if await self._serve(version):
                    return
        except Unreadable as error:
            self._report(str(error))

    async def _serve(self, version: str) -> bool:
        try:
            await self._versions.take_up(version)
        except Unavailable:
            raise
        except Exception as error:  # Checking it runs a studio's own steps' code too.
            self._report(f"catalogue {version} cannot be served: {error}")
            return False
        _log.info("serving a published catalogue", extra={"catalog": version})
        return True

    def _report(self, problem: str) -> None:
        self.problem = problem
        _log.error("%s", problem)
