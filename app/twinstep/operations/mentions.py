"""Finds a player's id in a row, and says what the row is with an alias in its place.

It knows no kind of row. Twinstep's own data holds an id in a player's partition, or in a field that
is named for a person, such as `player` or `claimed_by`. A studio's may hold it anywhere, so there
it is searched for, as far as it can be told from an ordinary word. Whatever is left is reported.
"""

import json
import re
from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

from twinstep.core.rows import Key, Row, kind_and_name, player_of, player_partition
from twinstep.core.state import BuiltInState, declared_states, is_shared
from twinstep.economy.mechanics import BUILT_IN_ACTIONS
from twinstep.economy.packs.accounts import account_token

_PROSE_FIELDS = {"reason", "message", "detail"}
_STEP_FIELDS = {"id", "step", "action", "kind", "name", "phase", "status", "event"}
_ORDINARY = re.compile(r"[a-z_]+|[A-Za-z]{1,7}|[\d.-]{1,7}")
_OF_PEOPLE = re.compile(
    r"player|actor|user|member|owner|holder|friend|leader|sender|recipient|winner|_by$", re.I
)
_MAYBE_OF_PEOPLE = re.compile(r"(?:^|_)(?:to|from|by)$")
ALIAS_PREFIX = "erased-"


@dataclass(frozen=True, slots=True)
class Finding:
    row: Row
    aliased: Row
    own: bool
    """Whether the row is about this player, and not another's that names them."""
    doubtful: bool
    """Whether something that is left in it may be the id."""
    by: "Mentions"


class Mentions:
    def __init__(
        self,
        player: str,
        alias: str,
        *,
        longer_ids: Collection[str] = (),
        in_catalog: bool = False,
        everywhere: bool = False,
    ) -> None:
        """`longer_ids` are other players' that contain this one. `everywhere` overrules doubt."""
        self._player, self._alias = player, alias
        self._token = account_token(player)
        self._in_catalog = in_catalog
        self._ordinary = in_catalog or bool(_ORDINARY.fullmatch(player))
        self._everywhere = everywhere
        self._built_in_kinds = {state.kind for state in declared_states(BuiltInState)}
        others = [*map(re.escape, sorted(longer_ids, key=len, reverse=True))]
        others.append(ALIAS_PREFIX + "[0-9a-f]{16}")
        letter = r"\w" if self._ordinary else "[A-Za-z0-9]"
        self._word = re.compile(
            rf"(?<!{letter})(?:{'|'.join(others)}|(?P<id>{re.escape(player)}))(?!{letter})"
        )
        self._spelt = json.dumps(player, ensure_ascii=False)[1:-1]
        self._own = self._doubtful = False

    def find(self, row: Row) -> Finding | None:
        named = any(self._player in part for part in row.key)
        if not (named or self._spelt in row.data or self._token in row.data):
            return None
        data = json.loads(row.data)
        kind, name = kind_and_name(row.key)
        is_state = is_shared(row.key) or (player_of(row.key) is not None and kind != "ledger")
        studios = is_state and kind not in {*self._built_in_kinds, "staff_act"}
        self._doubtful = False
        self._own = self._is_own(row.key, data, nested=not studios)
        key = self._key(row.key, kind, self._studios(name, kind) if studios else name)
        self._own |= is_shared(key) and key != row.key and name == self._player
        after = self._studios(data, "") if studios else self._built_in(data, "")
        if not self._ordinary and any(map(self.holds, key)):
            self._doubtful = True
        if key == row.key and after == data and not self._doubtful:
            return None
        text = (
            row.data
            if after == data
            else json.dumps(after, ensure_ascii=False, separators=(",", ":"))
        )
        return Finding(row, replace(row, key=key, data=text), self._own, self._doubtful, self)

    def with_alias(self, alias: str) -> "Mentions":
        other = copy(self)
        other._alias = alias
        return other

    def holds(self, text: str) -> bool:
        return any(match["id"] for match in self._word.finditer(text))

    def in_prose(self, text: str) -> str:
        return self._word.sub(lambda match: self._alias if match["id"] else match[0], text)

    def _is_own(self, key: Key, data: Any, *, nested: bool) -> bool:
        if (owner := player_of(key)) is not None:
            return owner == self._player
        fields = data if isinstance(data, dict) else {}
        parts = [fields, *(fields.values() if nested else ())]  # Such as an order's sale.
        return any(
            part.get("player") == self._player or part.get("account_token") == self._token
            for part in parts
            if isinstance(part, dict)
        )

    def _key(self, key: Key, kind: str, name: str) -> Key:
        if name != kind_and_name(key)[1]:
            named = f"{kind}#{name}"
            key = Key(f"shared#{named}", key.name) if is_shared(key) else Key(key.partition, named)
        mine = player_of(key) == self._player
        return Key(player_partition(self._alias), key.name) if mine else key

    def _built_in(self, value: Any, field: str) -> Any:
        if isinstance(value, list):
            return [self._built_in(each, field) for each in value]
        if isinstance(value, dict) and _OF_PEOPLE.search(field):
            return self._studios(value, field)  # Its keys may be ids.
        if isinstance(value, dict):
            return {name: self._built_in_field(value, name) for name in value}
        if not isinstance(value, str):
            return value
        if field == "account_token" and value.lower() == self._token:
            return None
        if _OF_PEOPLE.search(field):
            return self._alias if value == self._player else value
        if field == "message" and self._in_catalog:  # The audit compares it with the catalogue's.
            return value
        if field in _PROSE_FIELDS and (self._own or not self._ordinary):
            return self.in_prose(value)
        # Such as an order's id, which must stay as it is to stop a second credit.
        self._doubtful |= not self._ordinary and self.holds(value)
        return value

    def _built_in_field(self, fields: dict[str, Any], name: str) -> Any:
        """A step's record, a change in the ledger and a logged step may each be a studio's."""
        if "action" in fields:
            kind = fields.get("kind")
            if name == "name" and isinstance(kind, str) and kind not in self._built_in_kinds:
                return self._studios(fields[name], kind)  # Just as its row's name is.
            asked = name not in _STEP_FIELDS or not fields.keys() & {"id", "step"}
            if fields["action"] not in BUILT_IN_ACTIONS and name != "action" and asked:
                return self._studios(fields[name], name)
        return self._built_in(fields[name], name)

    def _studios(self, value: Any, field: str) -> Any:
        if isinstance(value, list):
            return [self._studios(each, field) for each in value]
        if isinstance(value, dict):
            return {self._studios(k, field): self._studios(v, k) for k, v in value.items()}
        if not isinstance(value, str):
            # An alias in place of a number would stop the row from loading.
            self._doubtful |= str(value) == self._player and self._is_surely_an_id(field)
            return value
        if self._everywhere or not self._ordinary:
            return self.in_prose(value)
        if value == self._player and self._is_surely_an_id(field):
            return self._alias
        self._doubtful |= self.holds(value)
        return value

    def _is_surely_an_id(self, field: str) -> bool:
        likely = not self._in_catalog and _MAYBE_OF_PEOPLE.search(field)
        return not self._ordinary or bool(likely or _OF_PEOPLE.search(field))
