"""A fence marks a rejected request's key, so that no earlier try under it can still charge."""

from twinstep.core.backoff import Backoff
from twinstep.core.errors import Conflict, Rejected
from twinstep.core.reading import read_row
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
    return await _find_or_put(
        environment, request.transaction_id, request.player, request.fingerprint, rejection.code
    )


async def find_or_void(environment: Environment, transaction_id: str) -> Transaction | None:
    """The fence for a message of an erased player, which names nobody."""
    return await _find_or_put(environment, transaction_id, "", "", "erased")


async def _find_or_put(
    environment: Environment, transaction_id: str, player: str, fingerprint: str, code: str
) -> Transaction | None:
    store, key = environment.store, transaction_key(transaction_id)
    conflicts = Backoff(_TRIES)
    while True:
        row = await read_row(store, key)
        if row and not (stored := TRANSACTIONS.decode(row.data)).is_fence:
            return stored
        now_us = environment.clock.now_us()
        version = next_version(now_us, row)
        fence = _fence(transaction_id, player, fingerprint, code, now_us, version)
        try:
            await store.commit([Put(fence.to_row(version), version_of(row))])
            return None
        except Conflict as conflict:
            await conflicts.pause_or_raise(conflict)


def _fence(
    transaction_id: str, player: str, fingerprint: str, code: str, now_us: int, version: int
) -> Transaction:
    """To any release it is a refused transaction, which no late copy runs."""
    return Transaction(
        id=transaction_id,
        player=player,
        fingerprint=fingerprint,
        catalog="",
        accepted_at_us=now_us,
        outbox="",
        steps=(),
        status="refused",
        refusal=Refused(code),
        commits=(Commit(version, "inline"),),
    )
