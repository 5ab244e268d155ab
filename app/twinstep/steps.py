"""The built-in steps, for a studio's step to return as follow-ups."""

from twinstep.economy.inbox.steps import SendGift
from twinstep.economy.inventory.steps import Consume, Grant
from twinstep.economy.limits.steps import CountLimit
from twinstep.economy.lottery.draws import Draw
from twinstep.economy.wallet.steps import Deposit, Withdraw

__all__ = ["Consume", "CountLimit", "Deposit", "Draw", "Grant", "SendGift", "Withdraw"]
