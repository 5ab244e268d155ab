"""Lengthens and shortens a player's pass, for steps, gifts and orders alike."""

from typing import Any

from twinstep.core.clock import to_us
from twinstep.core.codec import JsonObject
from twinstep.core.context import Context
from twinstep.economy.passes.model import DAY_US, TERM, HeldPass


def add_days(
    context: Context[Any], name: str, days: int, note: JsonObject, *, less_us: int = 0
) -> None:
    held = context.get(HeldPass, name)
    held.extend(note.get(TERM, ""), days * DAY_US - less_us, to_us(context.accepted_at))
    held.days += days
    context.put(held, name, note=note)


def take_days(context: Context[Any], name: str, days: int, term: str) -> tuple[int, int]:
    """Take up to so many of a term's days. Returns how many, and how much of the last was used."""
    held = context.get(HeldPass, name)
    cut_us = held.shorten(term, days * DAY_US, to_us(context.accepted_at))
    taken = -(-cut_us // DAY_US)
    if taken:
        held.days -= taken
        context.put(held, name, note={TERM: term})
    return taken, taken * DAY_US - cut_us
