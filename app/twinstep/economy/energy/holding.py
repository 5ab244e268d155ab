"""Reads and changes a player's energy, for steps, gifts and orders alike."""

from twinstep.core.clock import to_us
from twinstep.core.codec import JsonObject
from twinstep.core.context import Context
from twinstep.core.limits import MAX_AMOUNT
from twinstep.economy.catalog import Catalog
from twinstep.economy.energy.model import CLOCK_MOVED, REFILL, Gauge


def gauge_now(context: Context[Catalog], name: str) -> Gauge:
    # An inbox or an order can hold an energy that the catalogue has since dropped.
    stored, energy = context.get(Gauge, name), context.catalog.energies.get(name)
    return stored.at(to_us(context.accepted_at), energy) if energy else stored


def change_energy(context: Context[Catalog], name: str, delta: int, note: JsonObject) -> None:
    """The ledger gets what has refilled first, as a change of its own."""
    if not delta:
        return
    stored, gauge = context.get(Gauge, name), gauge_now(context, name)
    moved_us = gauge.since_us - stored.since_us
    if gauge.amount != stored.amount:
        context.put(gauge, name, note={REFILL: True, CLOCK_MOVED: moved_us})
    elif moved_us:
        note = note | {CLOCK_MOVED: moved_us}
    context.put(Gauge(amount=gauge.amount + delta, since_us=gauge.since_us), name, note=note)


def add_energy(context: Context[Catalog], name: str, amount: int, note: JsonObject) -> int:
    """Add as much as fits under the cap, and return the rest."""
    energy = context.catalog.energies.get(name)
    room = (energy.cap or MAX_AMOUNT) - gauge_now(context, name).amount if energy else 0
    fits = min(amount, max(0, room))
    change_energy(context, name, fits, note)
    return amount - fits
