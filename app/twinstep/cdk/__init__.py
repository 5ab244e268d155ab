"""Twinstep as a CDK construct. It needs the `cdk` extra, and Node."""

from twinstep.cdk.construct import Twinstep

__all__ = ["Twinstep"]
