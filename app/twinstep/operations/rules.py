"""Every mechanic's audit rules, by the action or the kind of state that each is about."""

from twinstep.core.audit import OriginRule, PartsRule, Rule, StepRule
from twinstep.economy.inbox import audit as inbox
from twinstep.economy.inventory import audit as inventory
from twinstep.economy.limits import audit as limits
from twinstep.economy.lottery import audit as lottery
from twinstep.economy.packs import audit as packs
from twinstep.economy.step_up import audit as step_up
from twinstep.economy.wallet import audit as wallet

_MECHANICS = (wallet, inventory, inbox, limits, lottery, step_up, packs)
_RULES: list[Rule] = [rule for mechanic in _MECHANICS for rule in mechanic.RULES]

STEP_RULES = {rule.step.action: rule for rule in _RULES if isinstance(rule, StepRule)}
PARTS_RULES = {rule.state.kind: rule for rule in _RULES if isinstance(rule, PartsRule)}
ORIGIN_RULES = {rule.state.kind: rule for rule in _RULES if isinstance(rule, OriginRule)}
