"""Notes which of a draw's grants gave an item that the player had none of."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from twinstep.core.draws import BUILT_IN_DRAW
from twinstep.core.ledger import Change
from twinstep.core.received import NEW
from twinstep.core.transaction import StepRecord


def with_first_copies(steps: list[StepRecord], changes: Iterable[Change]) -> list[StepRecord]:
    """It goes by the commit's own changes, so of two raced draws only one is told `new`."""
    bits: dict[str, int] = defaultdict(int)
    for change in changes:
        # A change with a note is what a duplicate converted to, and not the prize.
        if change.delta == change.balance and change.kind == "item" and not change.note:
            parent, _, number = change.step.rpartition(".")
            if parent:
                bits[parent] |= 1 << int(number)
    return [
        _noting(step, bits[step.id]) if step.id in bits and step.action == BUILT_IN_DRAW else step
        for step in steps
    ]


def _noting(draw: StepRecord, bits: int) -> StepRecord:
    bits |= int(draw.result.get(NEW, "0"), 16)
    return replace(draw, result=draw.result | {NEW: f"{bits:x}"})
