"""Store orders: their step."""

from twinstep.economy.mechanic import Mechanic
from twinstep.economy.packs.audit import RULES
from twinstep.economy.packs.steps import Redeem

PACKS = Mechanic(steps=(Redeem,), audit_rules=RULES)
