"""Another name for `twinstep.cdk`, beside an example app."""

from twinstep.cdk import Twinstep

__all__ = ["Twinstep"]
