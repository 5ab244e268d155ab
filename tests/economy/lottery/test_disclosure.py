"""The `odds` command's page and sheet, as a studio would publish them."""

import csv
import json
from html.parser import HTMLParser

import pytest
from typer.testing import CliRunner

from twinstep.cli.commands import commands

SHOP = """
format: 1
currencies: {coin: {name: Coin}}
items:
  hero: {name: "<script>alert(1)</script>"}
  sword: {name: '=HYPERLINK("x"), 剣'}
  dust: {}
  spoiler: {}
lotteries:
  banner:
    name: Fish & <b>Chips</b>
    guarantee: {tier: "@sr"}
    tiers:
      - name: ssr
        rate: 0.6%
        pity: {soft_from: 74, soft_step: 6%, hard: 90}
        featured: {rate: 50%, guarantee_after: 1}
        chosen: {guarantee_after: 2}
        prizes: [{item: hero, featured: true}, {item: sword}]
      - name: "@sr"
        rate: 0.0000001%
        prizes: [{name: Kit, rewards: [{currency: coin, amount: 5000}]}]
      - {name: common, prizes: [{item: dust}]}
  chest: {box: {}, tiers: [{name: any, prizes: [{item: dust, stock: 3}, {item: sword}]}]}
  next_month: {tiers: [{name: any, prizes: [{item: spoiler}]}]}
products:
  soon: {visible_from: 2999-01-01 00:00, acquire: [{action: lottery.draw, lottery: next_month}]}
"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def odds(tmp_path):
    (tmp_path / "shop.yaml").write_text(SHOP)
    return lambda *more: CliRunner().invoke(commands, ["odds", str(tmp_path / "shop.yaml"), *more])


def test_the_page_has_every_rate_and_rule_and_names_stay_text(odds):
    page = Page(odds("--html").stdout)
    assert not page.tags & {"script", "b"}
    assert {
        *("Fish & <b>Chips</b>", "<script>alert(1)</script> (featured)", '=HYPERLINK("x"), 剣'),
        *("Kit (Coin ×5,000)", "0.3%", "1.07014%", "0.0000001%", "75%"),
        "From pull 74 since the last ssr, its rate rises by 6 percentage points with each pull.",
        "ssr or rarer is certain by pull 90 since the last ssr.",
        "After one ssr prize that is not featured, the next is.",
    } <= {*page.texts}


def test_the_sheet_runs_no_formula_and_its_prizes_add_up(odds):
    rows = [*csv.DictReader(odds("banner", "--csv").stdout.splitlines())]
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "@"))]
    rates = [float(row["base_rate"][:-1]) for row in rows if row["kind"] == "prize"]
    assert (len(rates), sum(rates)) == (4, pytest.approx(100))
    assert any("In every 10 pulls" in row["rule"] for row in rows)


@pytest.mark.parametrize("flag", ["--html", "--csv"])
def test_a_secret_lottery_is_printed_only_by_name(odds, flag):
    everything = odds(flag)
    assert "spoiler" not in everything.stdout
    assert "next_month" in everything.stderr
    assert "spoiler" in odds("next_month", flag).stdout


def test_the_cost_of_a_prize(odds):
    assert json.loads(odds("chest", "--until", "dust", "--copies", "3", "--json").stdout) == {
        "mean": 3.75,
        "p50": 4,
        "p90": 4,
        "p99": 4,
        "max": 4,
    }
    assert "no bound" in odds("banner", "--until", "sword").stdout


@pytest.mark.parametrize(
    "flags", [(), ("--html", "--csv"), ("banner", "--copies", "2"), ("--until", "hero")]
)
def test_flags_that_do_not_go_together_are_refused(odds, flags):
    assert odds(*flags).exit_code == 2
