"""Nothing runs at the moment of expiry. The next step to use a wallet writes off what has gone."""

from typing import Any

from twinstep.core.context import Context
from twinstep.economy.expiry.model import EXPIRED, batches_note
from twinstep.economy.wallet.model import Wallet


def wallet_now(context: Context[Any], currency: str) -> Wallet:
    """The ledger gets what has expired first, as a change of its own."""
    wallet = context.get(Wallet, currency)
    if gone := wallet.take_expired(context.accepted_at):
        context.put(wallet, currency, note={EXPIRED: True} | batches_note(gone))
    return wallet
