"""What one purchase takes and gives, as steps, and the bounds that every plan must keep."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from twinstep.core.errors import Rejected
from twinstep.core.limits import MAX_DRAWS, MAX_STEPS
from twinstep.core.steps import Refused, Step
from twinstep.economy.catalog import Catalog
from twinstep.economy.fields import Amount, Name
from twinstep.economy.inventory.steps import Consume, Grant
from twinstep.economy.lottery.boxes import ResetBox
from twinstep.economy.lottery.draws import Draw
from twinstep.economy.wallet.steps import Withdraw

ExpectedPrice = dict[Name, Amount]
"""How much of each currency and item a purchase takes in all."""

# Once the player has paid, the transaction's row must never outgrow 400 KB, nor the event that
# lists its prizes 256 KB.
_MAX_RECORDED_BYTES = 300_000
_MAX_PRIZES_BYTES = 250_000


@dataclass(frozen=True, slots=True)
class Offer:
    consume: Sequence[Step] = ()
    acquire: Sequence[Step] = ()

    def __add__(self, other: "Offer") -> "Offer":
        return Offer([*self.consume, *other.consume], [*self.acquire, *other.acquire])

    @property
    def price(self) -> dict[str, int]:
        price: Counter[str] = Counter()
        for step in self.consume:
            if isinstance(step, Withdraw):
                price[step.currency] += step.amount
            elif isinstance(step, Consume):
                price[step.item] += step.count
        return dict(price)

    def price_refusal(self, expected: ExpectedPrice | None) -> Refused | None:
        if expected is None or expected == self.price:
            return None
        price = ", ".join(f"{amount} {name}" for name, amount in self.price.items())
        return Refused("price_changed", f"The price is now {price or 'nothing'}.")

    def times(self, quantity: int) -> "Offer":
        if quantity == 1:
            return self
        return Offer(_times(self.consume, quantity), _times(self.acquire, quantity))

    def problems(self, catalog: Catalog) -> Iterator[str]:
        """Why these steps, each valid alone, cannot be one transaction."""
        steps = [*self.consume, *self.acquire]
        draws = [step for step in self.acquire if isinstance(step, Draw)]
        if len(steps) > MAX_STEPS:
            yield f"a transaction may have up to {MAX_STEPS} steps"
        elif sum(draw.pulls for draw in draws) > MAX_DRAWS:
            yield f"a transaction may make up to {MAX_DRAWS} pulls"
        elif sum(draw.prizes_bytes(catalog) for draw in draws) > _MAX_PRIZES_BYTES:
            yield "so many pulls could give more prizes than one transaction can record"
        elif sum(_recorded_bytes(step, catalog) for step in steps) > _MAX_RECORDED_BYTES:
            yield "the steps and what they could give are more than one transaction can record"
        for step in self.acquire[1:]:
            if isinstance(step, Draw | ResetBox) and catalog.lotteries[step.lottery].box:
                yield (
                    f"{step.action} on the box {step.lottery!r} can be refused, so it must be the "
                    "first step to acquire: after that nothing can be refunded"
                )


def _times(steps: Sequence[Step], quantity: int) -> list[Step]:
    multiplied: list[Step] = []
    for step in steps:
        multiplied += step.times(quantity)
        if len(multiplied) > MAX_STEPS:
            raise Rejected("invalid_request", f"The quantity makes more than {MAX_STEPS} steps.")
    try:
        return [type(step).model_validate(step.arguments()) for step in multiplied]
    except ValidationError as error:
        fault = error.errors()[0]
        detail = f"The quantity is too large: {'.'.join(map(str, fault['loc']))}: {fault['msg']}."
        raise Rejected("invalid_request", detail) from error


def _recorded_bytes(step: Step, catalog: Catalog) -> int:
    if isinstance(step, Draw | Grant):
        return step.result_bytes(catalog)
    return len(step.model_dump_json().encode())
