"""The state that steps keep in the table."""

from typing import ClassVar, Self

from pydantic import BaseModel

from twinstep.core.rows import Key, Row, player_partition

_SHARED_PREFIX = "shared#"


def is_shared(key: Key) -> bool:
    return key.partition.startswith(_SHARED_PREFIX)


class State(BaseModel):
    """One small, named piece of state, such as the wallet for one currency.

    A field's default is what a new player has. Defaults are not stored, so never change one.
    """

    kind: ClassVar[str]
    """Names this state in the table. Give your own a prefix, as in `quest.progress`."""
    shared: ClassVar[bool] = False
    """Whether all players see the same one, rather than each their own."""

    @property
    def balance(self) -> int | None:
        """Override this to have every change written to the ledger, and checked by the audit."""
        return None

    @classmethod
    def key(cls, player: str, name: str) -> Key:
        if cls.shared:
            return Key(f"{_SHARED_PREFIX}{cls.kind}#{name}", f"{cls.kind}#")
        return Key(player_partition(player), f"{cls.kind}#{name}")

    @classmethod
    def of(cls, row: Row | None) -> Self:
        return cls.model_validate_json(row.data) if row else cls()
