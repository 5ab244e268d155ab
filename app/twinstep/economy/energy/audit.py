"""Energy is taken and given as its step says, and refills no faster than time allows.

A refill must be paid for by moving the gauge's clock, and the moves must add up to that clock.
"""

from collections import Counter
from collections.abc import Iterator

from twinstep.core.audit import Evidence, Fault, PartsRule, StepRule
from twinstep.core.clock import to_us
from twinstep.core.ledger import Change
from twinstep.economy.catalog import Catalog
from twinstep.economy.energy.model import CLOCK_MOVED, REFILL, Gauge
from twinstep.economy.energy.steps import ConsumeEnergy, GrantEnergy
from twinstep.economy.reconcile import charge_faults, delivery_faults

_CLOCK = "its refill clock"


def _consumed(step: ConsumeEnergy, evidence: Evidence[Catalog]) -> Iterator[Fault]:
    yield from charge_faults(step.goods(evidence.catalog), evidence.changes)
    yield from _refill_faults(step.energy, evidence)


def _granted(step: GrantEnergy, evidence: Evidence[Catalog]) -> Iterator[Fault]:
    yield from delivery_faults([step.goods(evidence.catalog)], evidence.changes, evidence.catalog)
    yield from _refill_faults(step.energy, evidence)


def _refill_faults(name: str, evidence: Evidence[Catalog]) -> Iterator[Fault]:
    energy = evidence.catalog.energies[name]
    for change in (each for each in evidence.changes if each.note.get(REFILL)):
        moved_us = change.note.get(CLOCK_MOVED, 0)
        first_fill = moved_us == to_us(evidence.accepted_at)
        earned = energy.max if first_fill else moved_us // energy.interval_us * energy.refill_amount
        if change.delta > earned or change.balance > energy.max:
            yield Fault("overdelivered", f"{change.delta} {name} is more than time had refilled")


def _held(gauge: Gauge) -> Counter[str]:
    return Counter({_CLOCK: gauge.since_us})


def _moved(change: Change) -> Counter[str]:
    return Counter({_CLOCK: change.note.get(CLOCK_MOVED, 0)})


RULES = (
    StepRule(ConsumeEnergy, _consumed),
    StepRule(GrantEnergy, _granted),
    PartsRule(Gauge, _held, _moved),
)
