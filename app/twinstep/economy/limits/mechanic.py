"""Limits: their step, their checks and what staff see."""

from collections.abc import Iterator

from twinstep.economy.catalog import Catalog
from twinstep.economy.changes import Section
from twinstep.economy.fields import Problem
from twinstep.economy.limits.audit import RULES
from twinstep.economy.limits.differences import differences, limit_phrase
from twinstep.economy.limits.steps import CountLimit
from twinstep.economy.limits.views import get_limits
from twinstep.economy.mechanic import Mechanic, Offers


def _problems(catalog: Catalog, offers: Offers) -> Iterator[Problem]:
    resets: dict[tuple[str, bool], str] = {}
    for place, offer in offers.items():
        for step in offer.steps_of(CountLimit):
            if (today := catalog.renames.today("counters", step.counter)) != step.counter:
                yield place, f"the counter {step.counter!r} is now {today!r}"
            first = resets.setdefault((step.counter, step.everyone), step.reset)
            if first != step.reset:
                yield place, f"the counter {step.counter!r} resets {step.reset} here, {first} above"


def _warnings(catalog: Catalog) -> Iterator[Problem]:
    for name, product in catalog.products.items():
        stock = [s["action"] == CountLimit.action and s.get("everyone") for s in product.consume]
        if stock and all(stock) and not product.stages:
            message = "one player could take all of this stock: add a price, or a limit for each"
            yield ("products", name, "consume", 0), message


LIMITS = Mechanic(
    steps=(CountLimit,),
    problems=_problems,
    warnings=_warnings,
    staff_views={"limits": get_limits},
    audit_rules=RULES,
    sections=[Section("counters", "counter", optional=True)],
    phrases={CountLimit: limit_phrase},
    differences=differences,
)
