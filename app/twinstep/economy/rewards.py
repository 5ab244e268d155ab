"""Some of one item or one currency."""

from fractions import Fraction
from typing import Annotated, Self

from pydantic import Field, model_validator

from twinstep.core.renames import Translate
from twinstep.economy.fields import Amount, Name, Spec


class Price(Spec):
    """What was paid in real money."""

    amount: Amount
    """In minor units, such as yen or cents."""
    currency: Annotated[str, Field(pattern="^[A-Z]{3}$")]
    """An ISO 4217 code, such as JPY."""


class Goods(Spec):
    """What is being handed over, or waits in an inbox."""

    item: str | None = None
    count: int | None = None
    currency: str | None = None
    amount: int | None = None
    price: Price | None = None
    price_per: int | None = None
    """How many the price is for, if not for all of them."""

    @property
    def quantity(self) -> int:
        return self.count or self.amount or 1

    @property
    def unit_price(self) -> str:
        return str(
            Fraction(self.price.amount if self.price else 0, self.price_per or self.quantity)
        )

    def translate_ids(self, translate: Translate) -> "Goods":
        item = self.item and translate("items", self.item)
        currency = self.currency and translate("currencies", self.currency)
        return self.model_copy(update={"item": item, "currency": currency})

    def of(self, quantity: int) -> "Goods":
        return self.model_copy(update={"count" if self.item else "amount": quantity})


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
