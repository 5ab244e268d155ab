"""Packs and their orders: the steps, the checks and what a player sees."""

from twinstep.economy.changes import Section
from twinstep.economy.mechanic import Mechanic
from twinstep.economy.packs.audit import RULES
from twinstep.economy.packs.checks import problems, warnings
from twinstep.economy.packs.differences import differences
from twinstep.economy.packs.settling import Give, Settle, TakeBack
from twinstep.economy.packs.steps import Credit, Redeem, Refund
from twinstep.economy.packs.views import get_orders

PACKS = Mechanic(
    steps=(Redeem,),
    internal_steps=(Credit, Give, Refund, TakeBack, Settle),
    problems=problems,
    warnings=warnings,
    views={"orders": get_orders},
    audit_rules=RULES,
    sections=[
        Section("stores", "store"),
        Section("packs", "pack", holds="their counts of it", told_apart=("ids",)),
    ],
    differences=differences,
)
