"""Prices with alternatives: their step, checks and audit."""

from twinstep.economy.first_of.audit import RULES
from twinstep.economy.first_of.checks import offer_problems, problems
from twinstep.economy.first_of.steps import PayFirstOf
from twinstep.economy.mechanic import Mechanic

ALTERNATIVES = Mechanic(
    steps=(PayFirstOf,), problems=problems, offer_problems=offer_problems, audit_rules=RULES
)
