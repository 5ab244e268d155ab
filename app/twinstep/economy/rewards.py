"""Some of one thing: an item, a currency, an energy or a pass."""

from fractions import Fraction
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from twinstep.core.renames import Translate
from twinstep.economy.expiry.model import Expiry
from twinstep.economy.fields import Amount, Name, Spec
from twinstep.economy.passes.model import Days

SECTIONS = {"item": "items", "currency": "currencies", "energy": "energies", "pass": "passes"}
"""The keys that can name goods, each with its section of the catalogue."""
_COUNTED_IN = {"item": "count", "currency": "amount", "energy": "amount", "pass": "days"}


class Price(Spec):
    """What was paid in real money."""

    amount: Amount
    """In minor units, such as yen or cents."""
    currency: Annotated[str, Field(pattern="^[A-Z]{3}$")]
    """An ISO 4217 code, such as JPY."""


class Goods(Expiry):
    """What is being handed over, or waits in an inbox."""

    model_config = ConfigDict(serialize_by_alias=True)

    item: str | None = None
    count: int | None = None
    currency: str | None = None
    amount: int | None = None
    price: Price | None = None
    price_per: int | None = None
    """How many the price is for, if not for all of them."""
    energy: str | None = None
    pass_: str | None = Field(default=None, alias="pass")
    days: int | None = None

    @property
    def subject(self) -> tuple[str, str]:
        """The key that names it, and the id, as in `("item", "potion")`."""
        ids = self.item, self.currency, self.energy, self.pass_
        return next(((key, i) for key, i in zip(SECTIONS, ids, strict=True) if i), ("item", ""))

    @property
    def named(self) -> dict[str, str]:
        return dict([self.subject])

    @property
    def quantity(self) -> int:
        return self.count or self.amount or self.days or 1

    @property
    def unit_price(self) -> str:
        return str(
            Fraction(self.price.amount if self.price else 0, self.price_per or self.quantity)
        )

    def translate_ids(self, translate: Translate) -> "Goods":
        key, name = self.subject
        field = "pass_" if self.pass_ else key
        return self.model_copy(update={field: translate(SECTIONS[key], name)})

    def of(self, quantity: int) -> "Goods":
        return self.model_copy(update={_COUNTED_IN[self.subject[0]]: quantity})


class Reward(Spec):
    """An `item` and its `count`, or a free `currency` and its `amount`."""

    item: Name | None = None
    count: Amount | None = None
    currency: Name | None = None
    amount: Amount | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if bool(self.item) == bool(self.currency) or (self.amount if self.item else self.count):
            raise ValueError("give an item and its count, or a currency and its amount")
        return self

    @property
    def quantity(self) -> int:
        return self.count or self.amount or 1

    def goods(self, times: int = 1) -> Goods:
        return Goods(item=self.item, currency=self.currency).of(self.quantity * times)


class GiftReward(Expiry, Reward):
    """A reward, or an `energy` and its `amount`, or a `pass` and its `days`."""

    model_config = ConfigDict(serialize_by_alias=True, from_attributes=True)

    energy: Name | None = None
    pass_: Name | None = Field(default=None, alias="pass")
    days: Days | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.expires and not self.currency:
            raise ValueError("only a currency can expire")
        given = self.model_dump(exclude_none=True).keys() - Expiry.model_fields.keys()
        fits = any(key in given and given <= {key, unit} for key, unit in _COUNTED_IN.items())
        if not fits or (self.pass_ and not self.days):
            raise ValueError(
                "give an item and its count, a currency or an energy and its amount,"
                " or a pass and its days"
            )
        return self

    @property
    def quantity(self) -> int:
        return self.days or super().quantity

    def goods(self, times: int = 1) -> Goods:
        return Goods.model_validate(self.model_dump()).of(self.quantity * times)
