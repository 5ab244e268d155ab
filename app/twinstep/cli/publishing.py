"""The commands that compare catalogues, and change the one that is live."""

import sys
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twinstep.cli.catalog import load_file
from twinstep.cli.options import AppFlag, JsonFlag
from twinstep.cli.output import plain, print_json

if TYPE_CHECKING:
    from twinstep.economy.changes import Difference


def diff(
    old: Annotated[str, typer.Argument(help="A catalogue, or `live` for the published one.")],
    new: Annotated[Path, typer.Argument(help="The catalogue that is to replace it.")],
    as_json: JsonFlag = False,
    app: AppFlag = None,
) -> None:
    """Say what changes, and exit 1 if players would lose anything."""
    from twinstep.catalog.diff import diff as compare
    from twinstep.catalog.loading import load_catalog

    after = load_file(load_catalog, new, app)
    before = load_file(load_catalog, Path(old), app)
    differences = compare(before, after)
    losses = any(each.loss for each in differences)
    if as_json:
        print_json({"ok": not losses, "differences": differences})
    else:
        _print_differences(differences)
    sys.exit(1 if losses else 0)


def _print_differences(differences: Sequence["Difference"]) -> None:
    for subject, group in groupby(differences, lambda each: each.subject):
        print(plain(subject))
        for each in group:
            print(plain(f"  {'LOSS: ' * each.loss}{each}"))
    if not differences:
        print("Nothing changes for players.")
