"""The one list of mechanics."""

from twinstep.core.steps import Step
from twinstep.economy.inbox.steps import Claim, SendGift
from twinstep.economy.inventory.steps import Consume, Grant
from twinstep.economy.limits.steps import CountLimit
from twinstep.economy.lottery.boxes import ResetBox
from twinstep.economy.lottery.draws import Draw
from twinstep.economy.packs.steps import Redeem
from twinstep.economy.step_up.steps import AdvanceStage, ChooseStage
from twinstep.economy.wallet.steps import Deposit, Withdraw

BUILT_IN_STEPS: tuple[type[Step], ...] = (
    Withdraw,
    Deposit,
    Consume,
    Grant,
    Draw,
    ResetBox,
    CountLimit,
    SendGift,
    Redeem,
)
INTERNAL_STEPS: tuple[type[Step], ...] = (Claim, ChooseStage, AdvanceStage)
"""Only Twinstep puts these in a plan."""
