"""Purchase limits. Each period has a row of its own, so a refund never credits the wrong one."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from typing import Literal, NamedTuple, get_args

from twinstep.core.codec import JsonObject
from twinstep.core.context import Context
from twinstep.core.rows import Key
from twinstep.core.steps import Allowance, Applied, Outcome, Refused, Step, TableStep
from twinstep.core.transaction import RETENTION_S
from twinstep.economy.catalog import Catalog
from twinstep.economy.fields import Amount, Name
from twinstep.economy.limits.model import Tally, Weekday


class Period(NamedTuple):
    row: str
    ends_at: datetime | None


class CountLimit(TableStep):
    """Count a purchase, and refuse it past `max`."""

    action = "limit.count"
    phases = ("consume",)
    max_result_bytes = 0
    counter: Name
    max: Amount
    reset: Literal["never", "daily", "weekly", "monthly"] = "never"
    count: Amount = 1

    def period(self, catalog: Catalog, now: datetime) -> Period:
        def reset_on(day: date) -> datetime:
            return catalog.instant(datetime.combine(day, time(catalog.resets.hour)))

        if self.reset == "never":
            return Period(self.counter, None)
        first = now.astimezone(catalog.zone).date()
        if now < reset_on(first):
            first -= timedelta(days=1)
        following = first + timedelta(days=1)
        if self.reset == "weekly":
            weekday = get_args(Weekday).index(catalog.resets.weekday)
            first -= timedelta(days=(first.weekday() - weekday) % 7)
            following = first + timedelta(days=7)
        elif self.reset == "monthly":
            first = first.replace(day=1)
            following = (first + timedelta(days=31)).replace(day=1)
        return Period(f"{self.counter}/{self.reset}/{first}", reset_on(following))

    def describe_allowance(self, context: Context[Catalog]) -> Allowance:
        row, ends_at = self.period(context.catalog, context.accepted_at)
        left = self.max - context.get(Tally, row).used
        return Allowance(left, takes=self.count, resets_at=ends_at, counter=f"limit#{row}")

    def times(self, quantity: int) -> Sequence[Step]:
        return [self.model_copy(update={"count": self.count * quantity})]

    def reads(self, context: Context[Catalog]) -> Iterable[Key]:
        return [context.key(Tally, self.period(context.catalog, context.accepted_at).row)]

    def apply(self, context: Context[Catalog]) -> Outcome:
        period = self.period(context.catalog, context.accepted_at)
        used = context.get(Tally, period.row).used
        if used + self.count > self.max:
            detail = f"{self.counter} allows {self.max}, with {max(0, self.max - used)} left."
            return Refused("limit_reached", detail)
        _keep(context, period, used + self.count)
        return Applied()

    def undo(self, context: Context[Catalog], result: JsonObject) -> None:
        period = self.period(context.catalog, context.accepted_at)
        _keep(context, period, max(0, context.get(Tally, period.row).used - self.count))


def _keep(context: Context[Catalog], period: Period, used: int) -> None:
    forget_at = period.ends_at and period.ends_at + timedelta(seconds=RETENTION_S)
    context.put(Tally(used=used), period.row, expires_at=forget_at)
