"""What a run reads and checks, so that it never writes an erased player's id back."""

from collections.abc import Mapping, Sequence

from twinstep.core.erasure import BeingErased, erasure_key, erasure_of, gate_key, is_closed
from twinstep.core.rows import MAX_COMMIT_WRITES, Check, Key, Row, Write, version_of
from twinstep.core.transaction import Copy, Transaction


class ErasureGuard:
    def __init__(self, by: Copy, rows: Mapping[Key, Row | None]) -> None:
        """`rows` is what the run has read, and changes as it goes."""
        self._by = by
        self._rows = rows

    def reads(self, transaction: Transaction) -> list[Key]:
        return [gate_key(transaction.player), *self._markers(transaction)]

    def is_closed(self, transaction: Transaction) -> bool:
        return is_closed(self._rows.get(gate_key(transaction.player)))

    def require_storable(self, transaction: Transaction) -> None:
        """One that is stored already holds the erasure up, and so must go on."""
        if transaction.commits:
            return
        erasures = (erasure_of(self._rows.get(key)) for key in self._markers(transaction))
        erased = any(each and each.covers(transaction.accepted_at_us) for each in erasures)
        if erased or self.is_closed(transaction):
            raise BeingErased

    def guarded(self, transaction: Transaction, writes: Sequence[Write]) -> Sequence[Write]:
        checks = [Check(key, version_of(self._rows[key])) for key in self._markers(transaction)]
        # A full commit goes without, as an inline one does: an erasure waits for those in flight.
        return [*writes, *checks] if len(writes) < MAX_COMMIT_WRITES else writes

    def _markers(self, transaction: Transaction) -> list[Key]:
        """Only a late copy that is the first to store its transaction can outlive an erasure."""
        first_to_store = self._by == "late" and not transaction.commits
        return [erasure_key(transaction.player)] if first_to_store else []
