"""Items are taken and given as their step says."""

from collections.abc import Iterator

from twinstep.core.audit import Evidence, Fault, StepRule
from twinstep.economy.catalog import Catalog
from twinstep.economy.inventory.steps import Consume, Grant
from twinstep.economy.reconcile import charge_faults, delivery_faults
from twinstep.economy.rewards import Goods


def _consumed(step: Consume, evidence: Evidence[Catalog]) -> Iterator[Fault]:
    return charge_faults(Goods(item=step.item, count=step.count), evidence.changes)


def _granted(step: Grant, evidence: Evidence[Catalog]) -> Iterator[Fault]:
    owed = Goods(item=step.item, count=step.count)
    return delivery_faults([owed], evidence.changes, evidence.catalog)


RULES = (StepRule(Consume, _consumed), StepRule(Grant, _granted))
