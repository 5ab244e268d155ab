"""A choice adds the steps of one of its options, and no others."""

from collections.abc import Iterator

from twinstep.core.audit import Evidence, Fault, StepRule
from twinstep.economy.catalog import Catalog
from twinstep.economy.first_of.steps import PayFirstOf
from twinstep.economy.step_up.model import Stage


def _paid(step: PayFirstOf, evidence: Evidence[Catalog]) -> Iterator[Fault]:
    option = dict(enumerate(step.options, 1)).get(evidence.result.get("option", 0))
    if not option or not evidence.is_plan_of(
        evidence.added, [Stage(consume=option)], quantity=step.quantity
    ):
        yield Fault("wrong_price", "its steps are not those of the option that it chose")


RULES = (StepRule(PayFirstOf, _paid),)
