"""Which counts of players' purchases a new catalogue would forget."""

from collections.abc import Iterator

from twinstep.economy.catalog import Catalog
from twinstep.economy.changes import Comparison, Difference, Phrase
from twinstep.economy.limits.steps import CountLimit, written_limits

_PERIODS = {"never": "in all", "daily": "a day", "weekly": "a week", "monthly": "a month"}


def limit_phrase(step: CountLimit) -> Phrase:
    each = f", {step.count} at a time" if step.count > 1 else ""
    heading = "stock for everyone" if step.everyone else "limit"
    return Phrase(heading, f"{step.max} {_PERIODS[step.reset]}{each} ({step.counter})")


def differences(comparison: Comparison) -> Iterator[Difference]:
    old, new = _counters(comparison.old), _counters(comparison.new)
    replaced = bool(new.keys() - old.keys())
    for (first_id, reset, everyone), name in old.items():
        # A count that is only retired, and would have started again anyway, is no loss.
        if (first_id, reset, everyone) in new or not (reset == "never" or replaced):
            continue
        what = "the count of stock sold is" if everyone else "players' counts are"
        what += " forgotten"
        heirs = {shared for other, _, shared in new if other == first_id}
        if everyone in heirs:
            what += ", since its reset changes"
        elif heirs:
            what += f", since it counts only for {'each player' if everyone else 'everyone'}"
        else:
            what += f". If it has a new id, give that `formerly: {name}` under `counters`"
        yield Difference(f"counter {name}", what, loss=True)


def _counters(catalog: Catalog) -> dict[tuple[str, str, bool], str]:
    return {
        (catalog.renames.first("counters", step.counter), step.reset, step.everyone): step.counter
        for step in written_limits(catalog)
    }
