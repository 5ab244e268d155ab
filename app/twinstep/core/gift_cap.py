"""The most that the `support` role may give in one request."""

import re
from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from twinstep.core.errors import Rejected

_PART = re.compile(r"(?:([^=\s]+)\s*=\s*)?(0|[1-9][0-9]{0,14})")


class GiftCap(BaseModel):
    model_config = ConfigDict(frozen=True)

    default: int = Field(description="Of each item or currency that is not named.", examples=[10])
    named: dict[str, int] = Field(examples=[{"gem": 3000}])

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `1000`, or `gem=3000, potion=20, 1`. With no bare number, the rest get none."""
        parts = [_PART.fullmatch(part.strip()) for part in text.split(",") if part.strip()]
        caps = {part[1]: int(part[2]) for part in parts if part}
        # `gem=3,500` would otherwise be 3 gems and 500 of anything else.
        if not caps or len(caps) < len(parts) or re.search(r"\d,\d{3}\b", text):
            raise ValueError("write it as `1000` or `gem=3000, potion=20, 1`, with each name once")
        return cls(default=caps.pop(None, 0), named=caps)

    def check(self, given: Mapping[str, int]) -> None:
        for name, quantity in given.items():
            if quantity > (most := self.named.get(name, self.default)):
                detail = f"Support may give up to {most} {name} at a time, and this is {quantity}."
                raise Rejected("over_gift_cap", detail)
