"""Which counts of players' purchases a new catalogue would forget."""

from collections.abc import Iterator

from twinstep.economy.catalog import Catalog
from twinstep.economy.changes import Comparison, Difference, Phrase
from twinstep.economy.limits.steps import CountLimit

_PERIODS = {"never": "in all", "daily": "a day", "weekly": "a week", "monthly": "a month"}


def limit_phrase(step: CountLimit) -> Phrase:
    each = f", {step.count} at a time" if step.count > 1 else ""
    return Phrase("limit", f"{step.max} {_PERIODS[step.reset]}{each} ({step.counter})")


def differences(comparison: Comparison) -> Iterator[Difference]:
    old, new = _counters(comparison.old), _counters(comparison.new)
    replaced = bool(new.keys() - old.keys())
    for (first_id, reset), name in old.items():
        # A count that is only retired, and would have started again anyway, is no loss.
        if (first_id, reset) not in new and (reset == "never" or replaced):
            what = "players' counts are forgotten"
            if any(first_id == other for other, _ in new):
                what += ", since its reset changes"
            else:
                what += f". If it has a new id, give that `formerly: {name}` under `counters`"
            yield Difference(f"counter {name}", what, loss=True)


def _counters(catalog: Catalog) -> dict[tuple[str, str], str]:
    steps = (
        CountLimit.model_validate({key: value for key, value in step.items() if key != "action"})
        for product in catalog.products.values()
        for part in (product, *product.stages.values())
        for step in part.consume
        if step["action"] == CountLimit.action
    )
    return {(catalog.renames.first("counters", s.counter), s.reset): s.counter for s in steps}
