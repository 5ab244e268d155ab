"""Items: one small row for each kind, so that a large inventory costs no more to change."""

from typing import Self

from pydantic import model_validator

from twinstep.core.state import BuiltInState
from twinstep.economy.fields import Amount, Described, Renamable, Text
from twinstep.economy.rewards import Reward

MAX_CONVERSIONS = 3


class Item(Renamable, Described):
    name: Text = ""
    max: Amount | None = None
    """The most that a player can hold. The rest goes to the inbox, unless it converts."""
    converts_to: Reward | None = None
    """What each one past `max` becomes."""

    @model_validator(mode="after")
    def _can_overflow(self) -> Self:
        if self.converts_to and not self.max:
            raise ValueError("converts_to needs a max, past which it converts")
        return self


class Stack(BuiltInState):
    kind = "item"
    named_after = "items"
    noted_ids = {"converted_from": "items"}
    count: int = 0

    @property
    def balance(self) -> int:
        return self.count
