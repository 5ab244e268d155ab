"""Codes: their step, what a player sees of theirs, and what a new catalogue does to them."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import BaseModel, Field

from twinstep.core.audit import Operation
from twinstep.core.clock import to_datetime
from twinstep.core.paging import Entries, Paging
from twinstep.economy.changes import Comparison, Difference
from twinstep.economy.codes.audit import RULES
from twinstep.economy.codes.model import CodeUse
from twinstep.economy.codes.steps import UseCode
from twinstep.economy.mechanic import Mechanic, Player


class RedemptionView(BaseModel):
    id: str = Field(description="A digest of the code, and not its text.")
    product: str = Field(examples=["launch_gift"])
    at: datetime
    transaction: str


async def get_codes(player: Player, paging: Paging) -> Entries[RedemptionView]:
    """The codes that the player has redeemed, in order of id."""
    uses, cursor = await player.page(CodeUse, paging)
    entries = [
        RedemptionView(
            id=name,
            product=use.product,
            at=to_datetime(made.accepted_at_us),
            transaction=made.transaction,
        )
        for name, use in uses.items()
        if (made := Operation.parse(use.operation))
    ]
    return Entries(entries=entries, next=cursor)


def _differences(comparison: Comparison) -> Iterator[Difference]:
    """No loss, since only the table knows whether any of its codes is still live."""
    for pair in comparison.pairs("products"):
        if pair.old and pair.old.hidden and not pair.new:
            advice = f"If it has a new id, give that `formerly: {pair.was}`"
            yield Difference(f"product {pair.name}", f"its codes stop working. {advice}")


CODES = Mechanic(
    internal_steps=(UseCode,),
    views={"codes": get_codes},
    audit_rules=RULES,
    differences=_differences,
)
