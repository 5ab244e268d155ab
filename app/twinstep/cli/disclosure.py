"""Prints lotteries' odds and rules as a page to publish, or as a sheet."""

import csv
import sys
from collections.abc import Iterator, Sequence
from html import escape

from twinstep.cli.output import inert
from twinstep.economy.lottery.disclosure import Disclosure, Line, as_percent

_COLUMNS = {
    "base_rate": ("Base rate", "The chance on one pull, with no pity and no guarantee."),
    "consolidated_rate": ("Overall rate", "The share of many single pulls, with pity."),
    "guaranteed_slot_rate": ("Guaranteed pull", "The chance on a pull that the guarantee raises."),
    "multi_pull_rate": ("In multi-pulls", "The share of many pulls that earn the guarantee."),
    "chosen_rate": ("If chosen", "The overall rate for a player who has chosen it."),
}
_HEAD = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Drop rates</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 50rem; margin: auto; padding: 1rem }
section { overflow-x: auto }
table { border-collapse: collapse; width: 100% }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #ccc; text-align: right }
th:first-child { text-align: left; font-weight: inherit }
.tier, thead, dt { font-weight: bold }
.tier { background: #eee }
</style>
</head>
<body>
<h1>Drop rates</h1>"""


def print_html(disclosures: Sequence[Disclosure]) -> None:
    parts = [_HEAD, *(part for each in disclosures for part in _section(each)), "</body>\n</html>"]
    # In ASCII, so that it survives whatever encoding a shell redirects it in.
    print("\n".join(parts).encode("ascii", "xmlcharrefreplace").decode())


def print_csv(disclosures: Sequence[Disclosure]) -> None:
    columns = ["lottery", "kind", "tier", "item", "name", "count", "featured", *_COLUMNS, "rule"]
    writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
    writer.writeheader()
    for each in disclosures:
        rules = ({"kind": "rule", "rule": rule} for rule in each.rules)
        for row in (*map(_cells, each.lines), *rules):
            cells = {"lottery": each.lottery, **row}
            writer.writerow({column: inert(text) for column, text in cells.items()})


def _cells(line: Line) -> dict[str, str]:
    cells = {"kind": "tier", "tier": line.tier, **_rates(line)}
    if prize := line.prize:
        cells |= {"kind": "prize", "item": prize.id, "name": line.name}
        cells |= {"count": str(prize.quantity), "featured": str(prize.featured).lower()}
    return cells


def _rates(line: Line) -> dict[str, str]:
    rates = line.rates.model_dump(include={*_COLUMNS}, exclude_none=True)
    return {column: as_percent(rate) for column, rate in rates.items()}


def _section(disclosure: Disclosure) -> Iterator[str]:
    rates = [*map(_rates, disclosure.lines)]
    columns = [column for column in _COLUMNS if any(column in each for each in rates)]
    if all(each["base_rate"] == each["consolidated_rate"] for each in rates):
        columns.remove("consolidated_rate")
    yield f"<section>\n<h2>{escape(disclosure.name)}</h2>\n<table>"
    headings = ("Prize", *(_COLUMNS[column][0] for column in columns))
    yield "<thead><tr>" + "".join(f'<th scope="col">{h}</th>' for h in headings) + "</tr></thead>"
    for line, shown in zip(disclosure.lines, rates, strict=True):
        name = line.name + " (featured)" * line.prize.featured if line.prize else line.tier
        cells = "".join(f"<td>{shown.get(column, '')}</td>" for column in columns)
        opening = "<tr>" if line.prize else '<tr class="tier">'
        yield f'{opening}<th scope="row">{escape(name)}</th>{cells}</tr>'
    yield "</table>\n<ul>"
    yield from (f"<li>{escape(rule)}</li>" for rule in disclosure.rules)
    yield "</ul>\n<dl>"
    yield from ("<dt>{}</dt><dd>{}</dd>".format(*_COLUMNS[column]) for column in columns)
    yield "</dl>\n<p>Rates are rounded, so they may not add up to exactly 100%.</p>\n</section>"
