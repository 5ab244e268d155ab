"""Reports for a studio's accountants."""

import csv
import sys
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from twinstep.cli.options import AppFlag, CatalogFlag, JsonFlag
from twinstep.cli.output import print_json, print_table
from twinstep.cli.running import run

if TYPE_CHECKING:
    from twinstep.economy.wallet.unused_balance import UnusedBalance

report = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Report from the ledger.")


@report.command()
def unused_balance(
    at: Annotated[
        datetime, typer.Option(formats=["%Y-%m-%d"], help="The day, in the catalogue's time zone.")
    ],
    as_json: JsonFlag = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    catalog: CatalogFlag = None,
    app: AppFlag = None,
) -> None:
    """The value of paid currency that was unspent at the end of a day. It scans the table."""
    from twinstep.catalog.loading import load_catalog
    from twinstep.core.clock import SystemClock, to_us
    from twinstep.economy.wallet.unused_balance import end_of_day, unused_balances
    from twinstep.jobs.app import load_app
    from twinstep.settings import Settings
    from twinstep.wiring import open_runtime, require_catalog

    if as_json and as_csv:
        raise typer.BadParameter("give --json or --csv, not both")
    if not 2000 <= at.year < 3000:
        raise typer.BadParameter("the year must be from 2000 to 2999", param_hint="--at")
    settings = Settings.load(catalog=catalog, app=app)
    require_catalog(settings)
    assert settings.catalog is not None
    loaded = load_catalog(settings.catalog, load_app(settings.app).steps)
    day, before = at.date(), end_of_day(at.date(), loaded)

    async def scan() -> list["UnusedBalance"]:
        # Opening with a catalogue stores it, and a report should write nothing.
        async with open_runtime(settings.model_copy(update={"catalog": None})) as runtime:
            return await unused_balances(runtime.store, before, loaded.renames)

    final = to_us(before) <= SystemClock().now_us()
    balances = run(scan())
    if not final:
        print(f"{day} has not ended in {loaded.timezone}, so this may change.", file=sys.stderr)
    if as_json:
        listed = [_fields(each) | {"exact_value": str(each.exact_value)} for each in balances]
        print_json({"at": day, "timezone": loaded.timezone, "final": final, "balances": listed})
    elif as_csv:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(["at", "currency", "paid_in", "units", "value"])
        writer.writerows([day, _inert(b.currency), b.paid_in, b.units, b.value] for b in balances)
    else:
        print(f"Unused paid currency at the end of {day} in {loaded.timezone}\n")
        rows = [[b.currency, b.paid_in, f"{b.units:,}", f"{b.value:,}"] for b in balances]
        print_table(["Currency", "Paid in", "Units", "Value (minor units)"], rows, empty="None.")


def _fields(balance: "UnusedBalance") -> dict[str, str | int]:
    return {name: getattr(balance, name) for name in ("currency", "paid_in", "units", "value")}


def _inert(text: str) -> str:
    """Keeps a spreadsheet from running a name as a formula."""
    return f"'{text}" if text.startswith(tuple("=+-@＝＋－＠")) else text
