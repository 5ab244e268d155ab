"""How `pay.first_of` is written, for those who look through a catalogue's steps."""

from collections.abc import Iterator, Sequence

from twinstep.core.codec import JsonObject

FIRST_OF = "pay.first_of"
MAX_OPTIONS = 10
MAX_CHOICES = 3
"""In one purchase. An expected price is matched against every combination of their options."""


def options_of(step: JsonObject) -> Sequence[Sequence[JsonObject]]:
    return step["options"] if step["action"] == FIRST_OF else ()


def with_their_options(written: Sequence[JsonObject]) -> Iterator[JsonObject]:
    """The steps, and every step that one of them may add."""
    for step in written:
        yield step
        for option in options_of(step):
            yield from option
