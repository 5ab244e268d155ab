"""Store orders: their step."""

from twinstep.economy.mechanic import Mechanic
from twinstep.economy.packs.audit import RULES
from twinstep.economy.packs.checks import problems, warnings
from twinstep.economy.packs.steps import Redeem

PACKS = Mechanic(steps=(Redeem,), problems=problems, warnings=warnings, audit_rules=RULES)
