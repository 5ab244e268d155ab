"""What a lottery gives: some of an item, some of a currency, or a bundle of both."""

from functools import cached_property
from typing import Annotated, Self
from urllib.parse import quote

from pydantic import Field, model_validator

from twinstep.core.codec import JsonObject
from twinstep.core.limits import MAX_AMOUNT, MAX_DRAWS
from twinstep.core.renames import Translate
from twinstep.economy.fields import Described, Label, Name
from twinstep.economy.rewards import Goods, Reward

MAX_PER_PULL = MAX_AMOUNT // MAX_DRAWS
MAX_BUNDLE_REWARDS = 20

Share = Annotated[int, Field(strict=True, ge=1, le=MAX_PER_PULL)]


class Prize(Described):
    """An `item` and its `count`, a free `currency` and its `amount`, or a bundle."""

    item: Name | None = None
    count: Share = 1
    weight: Share = 1
    """Its chance, relative to the others in its tier. Featured prizes are weighed apart."""
    featured: bool = False
    stock: Share = 1
    """How many of it a full box holds."""
    currency: Name | None = None
    amount: Share = 1
    name: Label | None = None
    """A bundle's name, which stands where another prize has its item."""
    rewards: Annotated[tuple[Reward, ...], Field(max_length=MAX_BUNDLE_REWARDS)] = ()
    """All that a bundle gives."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        kinds = [self.item, self.currency, self.name or self.rewards]
        if (
            sum(map(bool, kinds)) != 1
            or bool(self.name) != bool(self.rewards)
            or (self.count > 1 and not self.item)
            or (self.amount > 1 and not self.currency)
        ):
            raise ValueError(
                "give an item and its count, a currency and its amount, "
                "or a bundle's name and its rewards"
            )
        return self

    @cached_property
    def id(self) -> str:
        """What answers give as its `item`, whichever kind it is."""
        return self.item or self.currency or self.name or ""

    @cached_property
    def quantity(self) -> int:
        return self.amount if self.currency else self.count

    @cached_property
    def key(self) -> str:
        """What players' state knows it by. It has no slash, and no id has a #."""
        if self.name:
            return f"##{quote(self.name, safe='')}"
        return self.item or f"#{self.currency}"

    @cached_property
    def goods(self) -> list[Goods]:
        own = Goods(item=self.item, currency=self.currency)
        return [reward.goods() for reward in self.rewards] or [own.of(self.quantity)]

    @cached_property
    def kind_fields(self) -> JsonObject:
        """What answers add to `item` and `count`, when it is not an item."""
        if self.rewards:
            rewards = [goods.model_dump(exclude_none=True) for goods in self.goods]
            return {"kind": "bundle", "rewards": rewards}
        return {"kind": "currency"} if self.currency else {}

    def described(self) -> JsonObject:
        named = {"item": self.id, "count": self.quantity} | self.kind_fields
        return named | {"metadata": self.metadata}

    def shown(self, tier: str) -> JsonObject:
        shown = {"item": self.id, "count": self.quantity, "tier": tier} | self.kind_fields
        return shown | {"featured": True} if self.featured else shown


def translate_key(key: str, translate: Translate) -> str:
    if key.startswith("##"):
        return key
    return f"#{translate('currencies', key[1:])}" if key[0] == "#" else translate("items", key)
