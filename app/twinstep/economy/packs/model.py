"""What is sold for real money, and the stores that sell it."""

from typing import Annotated

from pydantic import Field

from twinstep.economy.fields import Amount, Described, Name, Renamable, Spec, Text
from twinstep.economy.limits.model import Reset
from twinstep.economy.rewards import Price
from twinstep.economy.step_up.model import WrittenSteps

MAX_STORES = 20
MAX_EARLIER_NAMES = 4
MAX_PACKS = 1000

StoreId = Annotated[str, Field(pattern=r"^[!-~]+$", max_length=255, coerce_numbers_to_str=True)]


class Storefront(Spec):
    """Twinstep verifies `apple`, `google` and `stripe`. Any other's orders come from an admin."""

    bundle_id: StoreId | None = None
    """Apple only."""
    app_id: Amount | None = None
    """Apple only: the app's numeric Apple ID."""
    package: StoreId | None = None
    """Google only."""
    formerly: Annotated[tuple[Name, ...], Field(max_length=MAX_EARLIER_NAMES)] = ()
    """The names under which `store.redeem` has credited its orders before."""
    sandbox_cap: Annotated[int, Field(strict=True, ge=0, le=10**6)] = 100
    """The most packs that one player can get from its sandbox, where they are free."""


class PaidCurrency(Spec):
    currency: Name
    amount: Amount


class PackLimit(Spec):
    """It is shown before payment. An order that has been paid is delivered even past it."""

    max: Amount
    reset: Reset = "never"


class Pack(Renamable, Described):
    name: Text = ""
    ids: dict[Name, StoreId] = {}
    """Its product id in each store. The default is the pack's own id."""
    price: Price
    """The list price, for when the store gives none."""
    paid: PaidCurrency | None = None
    acquire: WrittenSteps = ()
    """What else it gives."""
    first_time: WrittenSteps = ()
    """What it also gives on a player's first order of it."""
    limit: PackLimit | None = None
