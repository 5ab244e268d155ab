"""When limits start again, and how much of one a player has used."""

from typing import Annotated, Literal

from pydantic import Field

from twinstep.core.state import BuiltInState
from twinstep.economy.fields import Spec

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


class Resets(Spec):
    """When daily, weekly and monthly limits start again, in the catalogue's time zone."""

    hour: Annotated[int, Field(strict=True, ge=0, le=23)] = 0
    weekday: Weekday = "monday"


class Tally(BuiltInState):
    kind = "limit"
    used: int = 0
