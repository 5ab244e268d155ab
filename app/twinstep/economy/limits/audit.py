"""A period's purchases are within its limit, and its counter has them all."""

from collections.abc import Iterator

from twinstep.core.audit import Evidence, StepRule, Table, Use
from twinstep.economy.catalog import Catalog
from twinstep.economy.limits.model import Tally
from twinstep.economy.limits.steps import CountLimit


def _counted(step: CountLimit, evidence: Evidence[Catalog]) -> Iterator[Use]:
    period = step.period(evidence.catalog, evidence.accepted_at)
    name = Tally.translate_name(period.row, evidence.catalog.renames.first)
    key = step.tally.key(evidence.player, name)

    def counted(table: Table) -> int:
        return Tally.of(table.row(key)).used

    # The counter of a period that is over guards nothing, and expires.
    over = period.ends_at is not None and evidence.now >= period.ends_at
    what = f"{'stock' if step.everyone else 'limit'} {name}"
    yield Use(what, step.count, step.max, None if over else counted, step.everyone)


RULES = (StepRule(CountLimit, uses=_counted),)
