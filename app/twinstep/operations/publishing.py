"""Publishes, schedules and rolls back catalogues. Each change is shown first, and then made."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from twinstep.catalog.diff import diff
from twinstep.core.acts import Act
from twinstep.core.errors import Conflict, Misconfigured, Rejected, TwinstepError
from twinstep.core.ports import Clock, Store
from twinstep.core.reading import read_row
from twinstep.core.rows import Put, Row, Write, next_version, version_of
from twinstep.economy.catalog import Catalog
from twinstep.economy.changes import Difference
from twinstep.economy.packs.definitions import keep_definitions
from twinstep.operations.catalog_history import find_publication
from twinstep.operations.staff_log import StaffLog
from twinstep.shop.publications import (
    PUBLICATIONS,
    SCHEDULE_KEY,
    SCHEDULES,
    Publication,
    Schedule,
    Slot,
    publication_key,
    read_publication,
    versions_back_from,
)
from twinstep.shop.versions import CatalogVersions, version_of_catalog

MAX_SCHEDULED = 20


@dataclass(frozen=True, slots=True)
class Proposal:
    """A change to the schedule, which can be made only while that stays as it was seen."""

    seen: Row | None
    at_us: int
    previous: Slot | None
    """What is live just before the change."""
    following: Slot | None
    """What is scheduled next after it."""
    differences: Sequence[Difference] = ()
    later_differences: Sequence[Difference] = ()
    """What `following` will then change when it starts."""
    catalog: Catalog | None = None
    starts_at_us: int | None = None
    restores: Publication | None = None
    cancels: Slot | None = None

    @property
    def loses(self) -> bool:
        return any(each.loss for each in (*self.differences, *self.later_differences))

    @property
    def is_repeat(self) -> bool:
        version = self.catalog and version_of_catalog(self.catalog)
        return self.previous is not None and self.previous.version == version


class Publisher:
    def __init__(self, store: Store, versions: CatalogVersions, clock: Clock) -> None:
        self._store = store
        self._versions = versions
        self._clock = clock

    async def live(self) -> Catalog | None:
        schedule = Schedule.of(await read_row(self._store, SCHEDULE_KEY))
        return await self._catalog(schedule.live(self._clock.now_us()))

    async def propose(self, catalog: Catalog, starts_at_us: int | None = None) -> Proposal:
        return await self._propose(await read_row(self._store, SCHEDULE_KEY), catalog, starts_at_us)

    async def propose_rollback(self, target: str | None = None) -> Proposal:
        """To a publication's number or version. By default it goes one further back each time."""
        seen, now_us = await read_row(self._store, SCHEDULE_KEY), self._clock.now_us()
        if (live := Schedule.of(seen).live(now_us)) is None:
            raise Rejected("nothing_published", "no catalogue is live, so none can be rolled back")
        if target:
            restores = await find_publication(self._store, target, started_by_us=now_us)
        elif number := (await read_publication(self._store, live.number)).goes_back_to:
            restores = await read_publication(self._store, number)
        else:
            raise Rejected("nothing_published", "no catalogue was published before the live one")
        catalog = await self._versions.load(restores.version)
        return await self._propose(seen, catalog, None, restores)

    async def propose_cancel(self, target: str) -> Proposal:
        seen, now_us = await read_row(self._store, SCHEDULE_KEY), self._clock.now_us()
        schedule = Schedule.of(seen)
        waiting = (s for s in schedule.after(now_us) if target in (str(s.number), s.version))
        if (slot := next(waiting, None)) is None:
            raise Rejected("publication_not_found", f"{target} is not waiting to start")
        around = (None, *schedule.slots, None)
        previous, following = around[around.index(slot) - 1], around[around.index(slot) + 1]
        before, after = await self._catalog(previous), await self._catalog(following)
        later = diff(before, after) if before and after else []
        return Proposal(seen, now_us, previous, following, (), later, cancels=slot)

    async def carry_out(self, proposal: Proposal, act: Act, *, force: bool = False) -> Publication:
        """Raises Rejected if it did nothing, and Unavailable if the outcome is unknown."""
        if proposal.loses and not force:
            raise Rejected("players_would_lose", "players would lose something: see each LOSS")
        if proposal.catalog:
            await self._versions.keep(proposal.catalog)
            await self._keep_packs(await self._catalog(proposal.previous))
        now_us = self._clock.now_us()
        if self._is_overtaken(proposal, now_us):
            raise _changed_meanwhile()
        if proposal.cancels:
            cancelled = await read_publication(self._store, proposal.cancels.number)
            publication = replace(cancelled, cancelled=True)
        else:
            publication = _publication(proposal, act, now_us)
        writes = await self._writes(proposal, publication, now_us)
        details = {
            "publication": publication.number,
            "version": publication.version,
            "forced": proposal.loses,
        }
        logged = StaffLog(self._store, self._clock).writes(act, details)
        try:
            await self._store.commit([*writes, *logged])
        except Conflict as conflict:
            # The writer that got there first may be this very commit, whose reply was lost.
            if not await read_row(self._store, logged[0].key):
                raise _changed_meanwhile() from conflict
        if not proposal.starts_at_us:
            # For a process that is yet to take it up. The next publication does it again.
            with suppress(TwinstepError):
                await self._keep_packs(proposal.catalog)
        return publication

    async def _propose(
        self,
        seen: Row | None,
        catalog: Catalog,
        starts_at_us: int | None,
        restores: Publication | None = None,
    ) -> Proposal:
        schedule, now_us = Schedule.of(seen), self._clock.now_us()
        if starts_at_us is not None and starts_at_us <= now_us:
            starts_at_us = None
        if starts_at_us and len(schedule.after(now_us)) >= MAX_SCHEDULED:
            raise Rejected("invalid_request", f"up to {MAX_SCHEDULED} catalogues can be scheduled")
        previous = schedule.live(starts_at_us or now_us)
        following = next(iter(schedule.after(starts_at_us or now_us)), None)
        before, after = await self._catalog(previous), await self._catalog(following)
        differences = diff(before, catalog, rollback=bool(restores)) if before else []
        later = diff(catalog, after) if after else []
        return Proposal(
            seen, now_us, previous, following, differences, later, catalog, starts_at_us, restores
        )

    def _is_overtaken(self, proposal: Proposal, now_us: int) -> bool:
        """Whether a scheduled one has started while the publisher was deciding."""
        overtaker = proposal.cancels or proposal.following
        return overtaker is not None and overtaker.starts_at_us <= now_us

    async def _catalog(self, slot: Slot | None) -> Catalog | None:
        """As processes serve it: a damaged one has left the one before it in force."""
        if slot:
            async for version in versions_back_from(self._store, slot):
                with suppress(Misconfigured):
                    return await self._versions.load(version)
        return None

    async def _keep_packs(self, catalog: Catalog | None) -> None:
        """An order can come for a pack after it has left the shop."""
        if catalog:
            version = version_of_catalog(catalog)
            await keep_definitions(self._store, catalog, version, self._clock.now_us())

    async def _writes(
        self, proposal: Proposal, publication: Publication, now_us: int
    ) -> list[Write]:
        changed = [publication]
        if proposal.following:
            before = publication.replaces if proposal.cancels else publication.number
            following = await read_publication(self._store, proposal.following.number)
            changed.append(replace(following, replaces=before, goes_back_to=before))
        data = {publication_key(each.number): PUBLICATIONS.encode(each) for each in changed}
        rows = await self._store.read(data.keys()) | {SCHEDULE_KEY: proposal.seen}
        data[SCHEDULE_KEY] = SCHEDULES.encode(_rescheduled(proposal, publication))
        version = next_version(now_us, *rows.values())
        return [Put(Row(k, version, text), version_of(rows.get(k))) for k, text in data.items()]


def _publication(proposal: Proposal, act: Act, now_us: int) -> Publication:
    assert proposal.catalog is not None
    replaces, restores = proposal.previous.number if proposal.previous else None, proposal.restores
    return Publication(
        number=Schedule.of(proposal.seen).last_number + 1,
        version=version_of_catalog(proposal.catalog),
        actor=act.actor,
        reason=act.reason,
        published_at_us=now_us,
        starts_at_us=max(now_us, proposal.starts_at_us or 0),
        replaces=replaces,
        goes_back_to=restores.goes_back_to if restores else replaces,
        restores=restores.number if restores else None,
        forced=proposal.loses,
    )


def _rescheduled(proposal: Proposal, publication: Publication) -> Schedule:
    schedule = Schedule.of(proposal.seen)
    slots = [slot for slot in schedule.after(proposal.at_us) if slot != proposal.cancels]
    if (live := schedule.live(proposal.at_us)) and (proposal.cancels or proposal.starts_at_us):
        slots.append(replace(live, starts_at_us=0))
    if not proposal.cancels:
        slots.append(Slot(publication.number, publication.version, proposal.starts_at_us or 0))
    slots.sort(key=lambda slot: (slot.starts_at_us, slot.number))
    last_number = max(schedule.last_number, publication.number)
    return Schedule(schedule.revision + 1, last_number, tuple(slots))


def _changed_meanwhile() -> Rejected:
    detail = "another catalogue was published meanwhile, so this changed nothing"
    return Rejected("catalog_changed", f"{detail}: see `twinstep catalog history`, and try again")
