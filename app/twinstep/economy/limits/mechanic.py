"""Limits: their step and their check."""

from collections.abc import Iterator

from twinstep.economy.catalog import Catalog
from twinstep.economy.changes import Section
from twinstep.economy.fields import Problem
from twinstep.economy.limits.audit import RULES
from twinstep.economy.limits.differences import differences, limit_phrase
from twinstep.economy.limits.steps import CountLimit
from twinstep.economy.mechanic import Mechanic, Offers


def _problems(catalog: Catalog, offers: Offers) -> Iterator[Problem]:
    resets: dict[str, str] = {}
    for place, offer in offers.items():
        for step in offer.steps_of(CountLimit):
            if (today := catalog.renames.today("counters", step.counter)) != step.counter:
                yield place, f"the counter {step.counter!r} is now {today!r}"
            first = resets.setdefault(step.counter, step.reset)
            if first != step.reset:
                yield place, f"the counter {step.counter!r} resets {step.reset} here, {first} above"


LIMITS = Mechanic(
    steps=(CountLimit,),
    problems=_problems,
    audit_rules=RULES,
    sections=[Section("counters", "counter", optional=True)],
    phrases={CountLimit: limit_phrase},
    differences=differences,
)
