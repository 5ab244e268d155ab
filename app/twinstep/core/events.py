"""Facts that have committed, as subscribers and players hear of them."""

from dataclasses import dataclass

from twinstep.core.codec import Codec, JsonObject


@dataclass(frozen=True, slots=True)
class Event:
    id: str
    """The same on every repeat of this event."""
    type: str
    """The routing key, such as `transaction.completed`."""
    data: JsonObject
    player: str | None = None
    transaction: str | None = None


EVENTS = Codec(Event, extra="ignore")
