"""A fence marks a rejected request's key, so that no earlier try under it can still charge."""

from twinstep.core.backoff import Backoff
from twinstep.core.errors import Conflict, Rejected
from twinstep.core.rows import Put, next_version, version_of
from twinstep.core.steps import Refused
from twinstep.core.transaction import TRANSACTIONS, Commit, Transaction, transaction_key
from twinstep.engine.accept import Request
from twinstep.engine.environment import Environment

_TRIES = 5


async def find_or_fence(
    environment: Environment, request: Request, rejection: Rejected
) -> Transaction | None:
    """A product that is gone today may have been bought with this very key yesterday."""
    store, key = environment.store, transaction_key(request.transaction_id)
    conflicts = Backoff(_TRIES)
    while True:
        row = (await store.read([key])).get(key)
        if row and not (stored := TRANSACTIONS.decode(row.data)).is_fence:
            return stored
        now_us = environment.clock.now_us()
        version = next_version(now_us, row)
        fence = _fence(request, rejection, now_us, version)
        try:
            await store.commit([Put(fence.to_row(version), version_of(row))])
            return None
        except Conflict as conflict:
            await conflicts.pause_or_raise(conflict)


def _fence(request: Request, rejection: Rejected, now_us: int, version: int) -> Transaction:
    """To any release it is a refused transaction, which no late copy runs."""
    return Transaction(
        id=request.transaction_id,
        player=request.player,
        fingerprint=request.fingerprint,
        catalog="",
        accepted_at_us=now_us,
        outbox="",
        steps=(),
        status="refused",
        refusal=Refused(rejection.code),
        commits=(Commit(version, "inline"),),
    )
