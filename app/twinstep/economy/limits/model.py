"""When limits start again, and how much of one has been used."""

from typing import Annotated, Literal

from pydantic import Field

from twinstep.core.renames import Translate
from twinstep.core.state import BuiltInState
from twinstep.economy.fields import Spec

Reset = Literal["never", "daily", "weekly", "monthly"]
Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


class Resets(Spec):
    """When daily, weekly and monthly limits start again, in the catalogue's time zone."""

    hour: Annotated[int, Field(strict=True, ge=0, le=23)] = 0
    weekday: Weekday = "monday"


class Tally(BuiltInState):
    kind = "limit"
    used: int = 0

    @classmethod
    def translate_name(cls, name: str, translate: Translate) -> str:
        """It is `COUNTER` or `OWNER/ID`, and then `/RESET/DAY` if it has a period."""
        parts = name.split("/")
        if len(parts) % 2:
            parts[0] = translate("counters", parts[0])
        elif parts[0] == "pack":
            parts[1] = translate("packs", parts[1])
        return "/".join(parts)


class StockTally(Tally):
    """One count for all players."""

    kind = "limit.stock"
    shared = True
    stands_alone = True
