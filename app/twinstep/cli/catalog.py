"""The commands that need only a catalogue file."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from twinstep.cli.options import AppFlag, JsonFlag
from twinstep.cli.output import print_json, print_table

if TYPE_CHECKING:
    from twinstep.core.steps import Step
    from twinstep.economy.lottery.odds import Rates

catalog = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Work with a catalogue.")

File = Annotated[Path, typer.Argument(help="The catalogue, in YAML or JSON.")]
StrictFlag = Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")]
Loaded = TypeVar("Loaded")
_HEADINGS = {
    "base_rate": "Base",
    "consolidated_rate": "Consolidated",
    "guaranteed_slot_rate": "Guaranteed slot",
    "multi_pull_rate": "Multi-pulls",
}


@catalog.command()
def check(file: File, app: AppFlag = None, strict: StrictFlag = False) -> None:
    """List every problem in a catalogue, with its line."""
    from twinstep.catalog.lint import lint

    found, warnings = load_file(lint, file, app)
    for warning in warnings:
        print(warning, file=sys.stderr)
    if strict and warnings:
        sys.exit(1)
    prizes = sum(len(each.prizes) for each in found.lotteries.values())
    print(
        f"The catalogue is valid. Currencies: {len(found.currencies)}, items: {len(found.items)}, "
        f"lotteries: {len(found.lotteries)}, prizes: {prizes}, products: {len(found.products)}."
    )


@catalog.command()
def schema() -> None:
    """Print the catalogue's JSON Schema, for an editor."""
    from twinstep.catalog.schema import catalog_schema

    print_json(catalog_schema())


def odds(file: File, lottery: str, as_json: JsonFlag = False, app: AppFlag = None) -> None:
    """Print a lottery's exact odds, with pity and guarantees included."""
    from twinstep.catalog.loading import load_catalog
    from twinstep.core.errors import Misconfigured
    from twinstep.economy.fields import unknown
    from twinstep.economy.lottery.odds import OddsTable

    lotteries = load_file(load_catalog, file, app).lotteries
    if lottery not in lotteries:
        raise Misconfigured(unknown("lottery", lottery, lotteries))
    found = OddsTable(lottery, lotteries[lottery]).odds()
    if as_json:
        print_json(found.model_dump(exclude_none=True))
        return
    columns = [column for column in _HEADINGS if getattr(found.tiers[0], column) is not None]
    rows = []
    for tier in found.tiers:
        rows.append([tier.name, *_cells(tier, columns)])
        for prize in tier.prizes:
            count = f" ×{prize.count}" if prize.count > 1 else ""
            label = f"  {prize.item}{count}{' (featured)' if prize.featured else ''}"
            rows.append([label, *_cells(prize, columns)])
    headings = ["Tier and prize", *(_HEADINGS[column] for column in columns), "Pulls to a hit"]
    print_table(headings, rows, empty="")


def _cells(rates: "Rates", columns: list[str]) -> list[str]:
    pulls = f"{rates.expected_pulls:.4f}" if rates.expected_pulls else "never"
    return [*(f"{getattr(rates, column):.6%}" for column in columns), pulls]


def load_file(
    read: Callable[[Path, Sequence[type["Step"]]], Loaded], file: Path, app: str | None
) -> Loaded:
    from twinstep.catalog.loading import CatalogError
    from twinstep.jobs.app import load_app
    from twinstep.settings import Settings

    try:
        return read(file, load_app(Settings.load(app=app).app).steps)
    except CatalogError as error:
        # With no prefix, so that an editor can jump to each line.
        sys.exit(str(error))
