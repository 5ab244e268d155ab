"""Step-ups: their steps."""

from twinstep.economy.mechanic import Mechanic
from twinstep.economy.step_up.audit import RULES
from twinstep.economy.step_up.steps import AdvanceStage, ChooseStage

STEP_UP = Mechanic(internal_steps=(ChooseStage, AdvanceStage), audit_rules=RULES)
