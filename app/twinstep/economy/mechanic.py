"""What a mechanic's folder gives to the rest of Twinstep."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from twinstep.core.audit import Rule
from twinstep.core.paging import Paging
from twinstep.core.ports import Store
from twinstep.core.state import StateT, translate_name, translate_state
from twinstep.core.steps import Step
from twinstep.economy.catalog import Catalog
from twinstep.economy.changes import Comparison, Difference, Phrase, Section
from twinstep.economy.fields import Location, Problem
from twinstep.economy.inbox.broadcasts import Broadcasts
from twinstep.economy.offers import Offer

Offers = Mapping[Location, Offer]
"""Each product or stage whose steps are valid, by its place in the catalogue."""
View = Callable[..., Awaitable[BaseModel]]
"""Takes a `Player`, and may take a `Paging` and its path's `id`. Its docstring is the route's."""


def _nothing(*_: object) -> tuple[()]:
    return ()


@dataclass(frozen=True, slots=True)
class Mechanic:
    steps: Sequence[type[Step]] = ()
    internal_steps: Sequence[type[Step]] = ()
    """Only Twinstep puts these in a plan."""
    problems: Callable[[Catalog, Offers], Iterable[Problem]] = _nothing
    """What stops a catalogue from loading."""
    warnings: Callable[[Catalog], Iterable[Problem]] = _nothing
    """What loads, but is probably a mistake."""
    offer_problems: Callable[[Offer, Catalog, datetime | None], Iterable[str]] = _nothing
    """Why steps that are valid alone cannot be one transaction. An admin's come with the time."""
    views: Mapping[str, View] = field(default_factory=dict)
    """By path, under both `/v1/me/` and `/v1/admin/players/{player}/`."""
    staff_views: Mapping[str, View] = field(default_factory=dict)
    """Likewise, but only under the second."""
    audit_rules: Sequence[Rule] = ()
    sections: Sequence[Section] = ()
    """Its sections of the catalogue, which `catalog diff` compares entry by entry."""
    phrases: Mapping[type[Step], Callable[[Any], Phrase]] = field(default_factory=dict)
    """How the diff words each of its steps. Without one, it lists the step's arguments."""
    differences: Callable[[Comparison], Iterable[Difference]] = _nothing
    """What else the diff should say, and above all what players would lose."""


@dataclass(frozen=True, slots=True)
class Player:
    """Whom a view is of, and the way to their state."""

    id: str
    store: Store
    catalog: Catalog
    now: datetime
    broadcasts: Broadcasts

    async def read(self, kind: type[StateT], names: Iterable[str]) -> dict[str, StateT]:
        first, today = self.catalog.renames.first, self.catalog.renames.today
        keys = {name: kind.key(self.id, translate_name(kind.kind, name, first)) for name in names}
        rows = await self.store.read(keys.values())
        return {name: translate_state(kind.of(rows.get(key)), today) for name, key in keys.items()}

    async def page(
        self, kind: type[StateT], paging: Paging, *, descending: bool = False
    ) -> tuple[dict[str, StateT], str | None]:
        """One page of a kind of state by name, and the cursor of the next."""
        prefix = kind.key(self.id, "").name
        rows, cursor = await paging.rows(self.store, self.id, prefix, descending=descending)
        first, today = self.catalog.renames.first, self.catalog.renames.today
        states = {}
        for stored, row in rows.items():
            name = translate_name(kind.kind, stored, today)
            # A forced rename can strand a row, which must not pass for the one that is in use.
            if translate_name(kind.kind, name, first) == stored:
                states[name] = translate_state(kind.of(row), today)
        return states, cursor
