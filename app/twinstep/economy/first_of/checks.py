"""What a price with alternatives can get wrong, beyond the steps of its options."""

from collections.abc import Iterator
from datetime import datetime

from twinstep.core.errors import Rejected
from twinstep.economy.catalog import Catalog
from twinstep.economy.fields import Problem
from twinstep.economy.first_of.model import FIRST_OF, MAX_CHOICES
from twinstep.economy.first_of.steps import PayFirstOf
from twinstep.economy.mechanic import Offers
from twinstep.economy.offers import Offer


def problems(catalog: Catalog, offers: Offers) -> Iterator[Problem]:
    for name, product in catalog.products.items():
        for index, step in enumerate(product.consume if product.step_up else ()):
            # It would be paid before the stage, and so the whole price, is known.
            if step.get("action") == FIRST_OF:
                place = ("products", name, "consume", index)
                yield place, f"in a step-up, {FIRST_OF} belongs in each stage"


def offer_problems(offer: Offer, catalog: Catalog, now: datetime | None) -> Iterator[str]:
    choices = offer.steps_of(PayFirstOf)
    if len(choices) > MAX_CHOICES:
        yield f"a transaction may have up to {MAX_CHOICES} {FIRST_OF}"
    for choice in choices:
        try:
            _ = choice.offers
        except Rejected as too_many:
            yield str(too_many)
