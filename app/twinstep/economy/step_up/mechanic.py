"""Step-ups: their steps, and the stages that a new catalogue would take away."""

from collections.abc import Iterator

from twinstep.economy.changes import Comparison, Difference
from twinstep.economy.mechanic import Mechanic
from twinstep.economy.step_up.audit import RULES
from twinstep.economy.step_up.steps import AdvanceStage, ChooseStage


def _differences(comparison: Comparison) -> Iterator[Difference]:
    for _, name, old, new in comparison.pairs("products"):
        had, has = (len(each.stages) if each else 0 for each in (old, new))
        if has < had:
            what = f"any stage past {has}" if has else "the stage that they have reached"
            yield Difference(f"product {name}", f"players lose {what}", loss=True)


STEP_UP = Mechanic(
    internal_steps=(ChooseStage, AdvanceStage), audit_rules=RULES, differences=_differences
)
