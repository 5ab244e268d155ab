"""The one list of mechanics."""

from twinstep.economy.codes.mechanic import CODES
from twinstep.economy.energy.mechanic import ENERGY
from twinstep.economy.expiry.mechanic import EXPIRY
from twinstep.economy.first_of.mechanic import ALTERNATIVES
from twinstep.economy.inbox.mechanic import INBOX
from twinstep.economy.inventory.mechanic import INVENTORY
from twinstep.economy.limits.mechanic import LIMITS
from twinstep.economy.lottery.mechanic import LOTTERY
from twinstep.economy.packs.mechanic import PACKS
from twinstep.economy.passes.mechanic import PASSES
from twinstep.economy.step_up.mechanic import STEP_UP
from twinstep.economy.wallet.mechanic import WALLET

MECHANICS = (
    WALLET,
    INVENTORY,
    INBOX,
    LOTTERY,
    LIMITS,
    STEP_UP,
    PACKS,
    ENERGY,
    PASSES,
    EXPIRY,
    CODES,
    ALTERNATIVES,
)

BUILT_IN_STEPS = tuple(kind for mechanic in MECHANICS for kind in mechanic.steps)
INTERNAL_STEPS = tuple(kind for mechanic in MECHANICS for kind in mechanic.internal_steps)
BUILT_IN_ACTIONS = frozenset(kind.action for kind in (*BUILT_IN_STEPS, *INTERNAL_STEPS))
