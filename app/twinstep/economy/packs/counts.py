"""How many packs a player has had. They are limits' rows, under names that no counter can have."""

from twinstep.core.context import Context
from twinstep.core.limits import MAX_BALANCE
from twinstep.economy.catalog import Catalog
from twinstep.economy.limits.model import Reset, Tally
from twinstep.economy.limits.steps import CountLimit


def pack_counter(pack: str, reset: Reset = "never", count: int = 1) -> CountLimit:
    """It only counts, since an order that has been paid is delivered past any limit."""
    return CountLimit.model_construct(
        counter=f"pack/{pack}", max=MAX_BALANCE, reset=reset, count=count
    )


def sandbox_counter(store: str, cap: int, count: int) -> CountLimit:
    return CountLimit.model_construct(counter=f"sandbox/{store}", max=cap, count=count)


def is_first_time(context: Context[Catalog], pack: str) -> bool:
    return not context.get(Tally, pack_counter(pack).counter).used
