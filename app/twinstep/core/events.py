"""Facts that have committed, as subscribers and players hear of them."""

from collections.abc import Iterable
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


def matches(routing_keys: Iterable[str], event_type: str) -> bool:
    """A routing key is an exact event type, or the start of one followed by `*`."""
    return any(
        event_type.startswith(key[:-1]) if key.endswith("*") else event_type == key
        for key in routing_keys
    )
