"""Reports for a studio's accountants."""

import csv
import sys
from collections.abc import Awaitable, Callable
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from twinstep.cli.options import AppFlag, CatalogFlag, JsonFlag
from twinstep.cli.output import inert, print_json, print_table
from twinstep.cli.running import run, todays_catalog

if TYPE_CHECKING:
    from twinstep.core.ports import Store
    from twinstep.economy.catalog import Catalog
    from twinstep.economy.wallet.unused_balance import UnusedBalance
    from twinstep.settings import Settings

report = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Report from the ledger.")

T = TypeVar("T")
CsvFlag = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
_DAY = ["%Y-%m-%d"]


@report.command()
def unused_balance(
    at: Annotated[
        datetime, typer.Option(formats=_DAY, help="The day, in the catalogue's time zone.")
    ],
    as_json: JsonFlag = False,
    as_csv: CsvFlag = False,
    catalog: CatalogFlag = None,
    app: AppFlag = None,
) -> None:
    """The value of paid currency that was unspent at the end of a day. It scans the table."""
    from twinstep.economy.wallet.unused_balance import end_of_day, unused_balances

    _check_one_format(as_json, as_csv)
    day = _day(at, "--at")
    settings, loaded = _load(catalog, app)
    final = _has_ended(day, loaded)
    before = end_of_day(day, loaded)
    balances = _scan(settings, lambda store: unused_balances(store, before, loaded.renames))
    if not final:
        _warn_of_open_day(day, loaded)
    if as_json:
        listed = [_fields(each) | {"exact_value": str(each.exact_value)} for each in balances]
        print_json({"at": day, "timezone": loaded.timezone, "final": final, "balances": listed})
    elif as_csv:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(["at", "currency", "paid_in", "units", "value"])
        writer.writerows([day, inert(b.currency), b.paid_in, b.units, b.value] for b in balances)
    else:
        print(f"Unused paid currency at the end of {day} in {loaded.timezone}\n")
        rows = [[b.currency, b.paid_in, f"{b.units:,}", f"{b.value:,}"] for b in balances]
        print_table(["Currency", "Paid in", "Units", "Value (minor units)"], rows, empty="None.")


@report.command()
def sales(
    since: Annotated[
        datetime | None,
        typer.Option("--from", formats=_DAY, help="The first day. Default: the month's 1st."),
    ] = None,
    until: Annotated[
        datetime | None, typer.Option("--to", formats=_DAY, help="The last day. Default: today.")
    ] = None,
    as_json: JsonFlag = False,
    as_csv: CsvFlag = False,
    catalog: CatalogFlag = None,
    app: AppFlag = None,
) -> None:
    """Orders, refunds and paid currency, for days in the catalogue's zone. It scans the table."""
    from twinstep.cli.sales import print_csv, print_tables, sections
    from twinstep.economy.packs.sales import sales_report
    from twinstep.economy.wallet.unused_balance import end_of_day

    _check_one_format(as_json, as_csv)
    settings, loaded = _load(catalog, app)
    last = _day(until or datetime.now(loaded.zone), "--to")
    first = _day(since, "--from") if since else last.replace(day=1)
    if first > last:
        raise typer.BadParameter(f"it is after the last day, {last}", param_hint="--from")
    start, end = end_of_day(first - timedelta(days=1), loaded), end_of_day(last, loaded)
    final, period = _has_ended(last, loaded), {"from": first, "to": last}
    listed = sections(
        _scan(settings, lambda store: sales_report(store, start, end, loaded.renames))
    )
    if not final:
        _warn_of_open_day(last, loaded)
    if as_json:
        print_json({**period, "timezone": loaded.timezone, "final": final, **listed})
    elif as_csv:
        print_csv(listed, period)
    else:
        print(f"Sales from {first} to {last} in {loaded.timezone}. Money is in minor units.")
        print_tables(listed)


def _check_one_format(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise typer.BadParameter("give --json or --csv, not both")


def _day(written: datetime, flag: str) -> date:
    if not 2000 <= written.year < 3000:
        raise typer.BadParameter("the year must be from 2000 to 2999", param_hint=flag)
    return written.date()


def _load(catalog: object, app: object) -> tuple["Settings", "Catalog"]:
    from twinstep.settings import Settings

    settings = Settings.load(catalog=catalog, app=app)
    return settings, todays_catalog(settings)


def _scan(settings: "Settings", read: Callable[["Store"], Awaitable[T]]) -> T:
    from twinstep.wiring import open_runtime

    async def scan() -> T:
        async with open_runtime(settings.without_catalog()) as runtime:
            return await read(runtime.store)

    return run(scan())


def _has_ended(day: date, catalog: "Catalog") -> bool:
    return day < datetime.now(catalog.zone).date()


def _warn_of_open_day(day: date, catalog: "Catalog") -> None:
    print(f"{day} has not ended in {catalog.timezone}, so this may change.", file=sys.stderr)


def _fields(balance: "UnusedBalance") -> dict[str, str | int]:
    return {name: getattr(balance, name) for name in ("currency", "paid_in", "units", "value")}
