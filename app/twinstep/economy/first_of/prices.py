"""The price of an offer that has alternatives: what it is now, and holding it to an expectation."""

from itertools import product
from typing import NamedTuple

from twinstep.core.context import Context, trial
from twinstep.core.rows import Key
from twinstep.core.steps import Refused, Step, TableStep
from twinstep.economy.catalog import Catalog
from twinstep.economy.first_of.steps import PayFirstOf, rehearse
from twinstep.economy.offers import ExpectedPrice, Offer

_NO_SUCH_PRICE = Refused("price_changed", "That is not the price of any way to pay for it.")


class Quote(NamedTuple):
    offer: Offer
    """With the option that the player would pay by in place of each choice."""
    binding: Offer
    """Without the options that have another to fall back on, whose limits end no sale."""


def expecting(offer: Offer, expected: ExpectedPrice | None) -> Offer | Refused:
    """The offer, such that it either takes exactly the expected price or is refused."""
    choices = offer.steps_of(PayFirstOf)
    if expected is None or not choices:
        return offer.price_refusal(expected) or offer
    for options in product(*(choice.offers for choice in choices)):
        if sum(options, offer).price == expected:
            shares = iter(options)
            consume = [
                step.model_copy(update={"expected_price": next(shares).price})
                if isinstance(step, PayFirstOf)
                else step
                for step in offer.consume
            ]
            return Offer(consume, offer.acquire)
    return _NO_SUCH_PRICE


def quote_reads(offer: Offer, context: Context[Catalog]) -> list[Key]:
    steps = _up_to_the_last_choice(offer)
    return [key for step in steps if isinstance(step, TableStep) for key in step.reads(context)]


def quote(offer: Offer, context: Context[Catalog]) -> Quote:
    context, rehearsed = trial(context), _up_to_the_last_choice(offer)
    paid: list[Step] = []
    binding: list[Step] = []
    for step in rehearsed:
        steps, is_last = [step], True
        if isinstance(step, PayFirstOf):
            index, _ = step.choose(context)
            steps, is_last = [*step.offers[index].consume], index == len(step.offers) - 1
        rehearse(steps, context)  # What one step takes, a later choice cannot.
        paid += steps
        binding += steps if is_last else ()
    rest = Offer(offer.consume[len(rehearsed) :], offer.acquire)
    return Quote(Offer(paid) + rest, Offer(binding) + rest)


def _up_to_the_last_choice(offer: Offer) -> list[Step]:
    ends = (n for n, step in enumerate(offer.consume, 1) if isinstance(step, PayFirstOf))
    return [*offer.consume[: max(ends, default=0)]]
