"""Prints the sales report, for people, spreadsheets and programs."""

import csv
import sys
from collections.abc import Iterator
from dataclasses import asdict

from twinstep.cli.output import inert, print_table
from twinstep.core.codec import JsonObject
from twinstep.economy.packs.sales import SalesReport, rounding

_SALES = {
    "store": "Store",
    "pack": "Pack",
    "money": "Money",
    "orders": "Orders",
    "quantity": "Quantity",
    "gross": "Gross",
    "refunded_orders": "Refunded",
    "refunds": "Refunds",
    "refunds_of_spent": "Of which spent",
    "net": "Net",
}
_LINES = {
    "opening": "Opening",
    "credited": "+ Credited",
    "spent": "- Spent",
    "taken_back": "- Taken back",
    "used_to_pay_debt": "- Used to pay debt",
    "rounding": "+ Rounding",
    "closing": "= Closing",
    "credited_with_no_order": "Credited with no order",
}


def sections(report: SalesReport) -> dict[str, list[JsonObject]]:
    listed: dict[str, list[JsonObject]] = {"sales": [], "packs_with_no_currency": []}
    for (has_currency, store, pack, money), sales in sorted(report.sales.items()):
        row = {"store": store, "pack": pack, "money": money, **asdict(sales), "net": sales.net}
        listed["sales" if has_currency else "packs_with_no_currency"].append(row)
    listed["paid_currency"] = [
        {"currency": currency, "money": money, "rounding": rounding(lines)}
        | {
            name: {"units": line.units, "value": line.value, "exact_value": str(line.exact_value)}
            for name, line in lines.items()
        }
        for (currency, money), lines in report.paid_currency().items()
    ]
    return listed


def _lines(balances: list[JsonObject]) -> Iterator[JsonObject]:
    for balance in balances:
        named = {"currency": balance["currency"], "money": balance["money"]}
        for name in _LINES:
            if name != "rounding":
                yield named | {"line": name} | balance[name]
            elif balance[name]:
                yield named | {"line": name, "units": 0, "value": balance[name]}


def print_csv(listed: dict[str, list[JsonObject]], period: JsonObject) -> None:
    """One header, so that a spreadsheet can filter it. `section` says which columns a row has."""
    columns = [*period, "section", *_SALES, "currency", "line", "units", "value"]
    writer = csv.DictWriter(sys.stdout, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for section, rows in (listed | {"paid_currency": [*_lines(listed["paid_currency"])]}).items():
        for row in rows:
            cells = {name: inert(v) if isinstance(v, str) else v for name, v in row.items()}
            writer.writerow(period | {"section": section} | cells)


def print_tables(listed: dict[str, list[JsonObject]]) -> None:
    titles = {"sales": "Packs of paid currency", "packs_with_no_currency": "Packs with no currency"}
    for section, title in titles.items():
        print(f"\n{title}")
        rows = [[_shown(row[column]) for column in _SALES] for row in listed[section]]
        print_table([*_SALES.values()], rows, empty="None.")
    print("\nPaid currency, at its lots' prices")
    rows = [
        [
            row["currency"],
            row["money"],
            _LINES[row["line"]],
            f"{row['units']:,}",
            f"{row['value']:,}",
        ]
        for row in _lines(listed["paid_currency"])
    ]
    print_table(["Currency", "Money", "", "Units", "Value"], rows, empty="None.")


def _shown(cell: str | int) -> str:
    return cell if isinstance(cell, str) else f"{cell:,}"
