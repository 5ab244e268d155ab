"""What a table step may see and change."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from twinstep.core.codec import JsonObject
from twinstep.core.dice import Dice
from twinstep.core.renames import NO_RENAMES, Renames
from twinstep.core.rows import Key
from twinstep.core.state import (
    BuiltInState,
    State,
    StateT,
    decode_state,
    translate_name,
    translate_note,
    translate_state,
)

CatalogT = TypeVar("CatalogT")


@dataclass(frozen=True, slots=True)
class Edit:
    data: str | None
    """None deletes the row."""
    expires_at_s: int | None = None
    format: int = 1


@dataclass(frozen=True, slots=True)
class Movement:
    kind: str
    name: str
    delta: int
    balance: int
    note: JsonObject


class Context(Generic[CatalogT]):
    """A step's view of the table. Its changes commit together, or vanish if the step refuses."""

    def __init__(
        self,
        *,
        player: str,
        operation: str,
        accepted_at: datetime,
        catalog: CatalogT,
        dice: Dice,
        fetch: Callable[[Key], str | None],
    ) -> None:
        self.player = player
        self.operation = operation
        """Unique to this step of this transaction, and the same in every copy. Sorts by time."""
        self.accepted_at = accepted_at
        self.catalog = catalog
        """The catalogue as it was when the transaction was accepted."""
        self.dice = dice
        self._fetch = fetch
        renames: Renames = getattr(catalog, "renames", NO_RENAMES)
        self._renames = renames or None
        self._edits: dict[Key, Edit] = {}
        self._movements: list[Movement] = []

    def key(self, kind: type[State], name: str = "") -> Key:
        if self._renames:
            name = translate_name(kind.kind, name, self._renames.first)
        return kind.key(self.player, name)

    def find(self, kind: type[StateT], name: str = "") -> StateT | None:
        """A private copy of the state, or None if it has never been put."""
        key = self.key(kind, name)
        data = self._edits[key].data if key in self._edits else self._fetch(key)
        if data is None:
            return None
        state = decode_state(kind, data)
        return translate_state(state, self._renames.today) if self._renames else state

    def get(self, kind: type[StateT], name: str = "") -> StateT:
        """A private copy of the state, or a new player's."""
        found = self.find(kind, name)
        return kind() if found is None else found

    def put(
        self,
        state: State,
        name: str = "",
        *,
        note: JsonObject | None = None,
        expires_at: datetime | None = None,
    ) -> None:
        """Keep the state. If its balance moved, the ledger says so, with the note."""
        self._account(type(state), name, state.balance or 0, note or {})
        if self._renames:
            state = translate_state(state, self._renames.first)
        self._edits[self.key(type(state), name)] = Edit(
            state.model_dump_json(exclude_defaults=True),
            int(expires_at.timestamp()) if expires_at else None,
            state.stored_format if isinstance(state, BuiltInState) else 1,
        )

    def delete(self, kind: type[State], name: str = "", *, note: JsonObject | None = None) -> None:
        self._account(kind, name, 0, note or {})
        self._edits[self.key(kind, name)] = Edit(None)

    def _account(self, kind: type[State], name: str, balance: int, note: JsonObject) -> None:
        before = self.find(kind, name)
        delta = balance - (0 if before is None else before.balance or 0)
        if delta:
            if self._renames:
                name = translate_name(kind.kind, name, self._renames.first)
                note = translate_note(kind.kind, note, self._renames.first)
            self._movements.append(Movement(kind.kind, name, delta, balance, note))


def trial(context: Context[CatalogT]) -> Context[CatalogT]:
    """A copy whose changes are thrown away. What it reads is still a condition of the commit."""
    copied = copy(context)
    copied._edits, copied._movements = {**context._edits}, []
    return copied


def effects(context: Context[CatalogT]) -> tuple[dict[Key, Edit], list[Movement]]:
    """What a step did. This is for the engine, so it stays off the step's own interface."""
    return context._edits, context._movements
