"""Adds up one Stripe payment's refunds and disputes, whose events come singly and in any order."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from pydantic import Field

from twinstep.core.backoff import Backoff
from twinstep.core.errors import Conflict
from twinstep.core.ports import Clock, Store
from twinstep.core.reading import read_row
from twinstep.core.rows import Put, Row, next_version, version_of
from twinstep.core.state import BuiltInState

_TRIES = 30


class Refunded(NamedTuple):
    """The sum of a charge's refunds, less those that had failed by then."""

    at_s: int
    amount: int


class FailedRefund(NamedTuple):
    at_s: int
    amount: int
    counted_from_s: int


class Dispute(NamedTuple):
    """Of two in one second, the closed one is the later."""

    at_s: int
    closed: bool
    withheld: int


class Tally(BuiltInState):
    kind = "stripe_payment"
    shared = True
    total: int = 0
    """0 until an event says. A dispute does not."""
    refunded: Refunded = Refunded(0, 0)
    failed: dict[str, FailedRefund] = Field(default_factory=dict)
    disputes: dict[str, Dispute] = Field(default_factory=dict)
    share_changed_at_us: int = 0

    @property
    def share(self) -> Fraction:
        at_s, gone = self.refunded
        gone -= sum(f.amount for f in self.failed.values() if f.counted_from_s <= at_s <= f.at_s)
        gone = max(gone, 0) + sum(dispute.withheld for dispute in self.disputes.values())
        return Fraction(min(gone, self.total), self.total or 1)


async def update_tally(
    store: Store, clock: Clock, payment_intent: str, change: Callable[[Tally], None]
) -> Tally:
    """Returns once the change is durable. It must be one that is safe to repeat."""
    key, backoff = Tally.key("", payment_intent), Backoff(_TRIES)
    while True:
        row = await read_row(store, key)
        before, after = Tally.of(row), Tally.of(row)
        change(after)
        if after == before:
            return after
        version = next_version(clock.now_us(), row)
        if after.share != before.share:
            after.share_changed_at_us = version
        changed = Row(key, version, after.model_dump_json(exclude_defaults=True))
        try:
            await store.commit([Put(changed, version_of(row))])
        except Conflict as conflict:
            await backoff.pause_or_raise(conflict)
        else:
            return after
