"""A catalogue means what its author typed, or says why it cannot."""

import json
from collections.abc import Callable
from datetime import timedelta
from enum import StrEnum
from random import Random
from typing import Literal

import pytest
from pydantic import BaseModel, Field
from ruamel.yaml import YAML, YAMLError

from tests.economy.shops import FULL_SIZE
from twinstep import Applied, TableStep
from twinstep.catalog.loading import CatalogError, load_catalog
from twinstep.shop.rules import Rulebook

LOOKALIKES = "1_1 11 1.10 1.0 +5 -0 .5 1.0e3 007 0x1F 1e3 true FALSE null Null ~ no .inf 1:30"
LOOKALIKES = [*LOOKALIKES.split(), "2030-04-01", "9" * 17, "9" * 64]


class Season(StrEnum):
    FIRST = "1.10"


class Badge(BaseModel):
    code: str


class Award(TableStep):
    action = "award"
    code: str = ""
    note: str | None = None
    tags: list[str] = Field(default=[], alias="labels")
    pair: tuple[int, str] | None = None
    badges: dict[str, Badge] = Field(default={})
    grade: Literal["1", "true"] = "1"
    season: Season | None = None
    either: int | str = 0
    lasts: timedelta | None = None
    beyond_json_schema: Callable | None = None

    def apply(self, context):
        return Applied()


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "shop.yaml").write_text(f"format: 1\n{text}", encoding="utf-8")
        return Rulebook(load_catalog(tmp_path / "shop.yaml", [Award]), [Award], None)

    return load


def selling(step):
    return f"actions: {{guild.add: {{echo: true}}}}\nproducts:\n  p:\n    acquire:\n    - {step}"


EVERY_TEXT = """
items:
  ID:
    name: ID
  other_item:
    max: 1
    converts_to:
      item: ID
lotteries:
  ID:
    guarantee:
      tier: ID
    tiers:
    - name: ID
      rate: 1%
      prizes:
      - item: ID
    - name: the rest
      prizes:
      - item: ID
actions:
  ID:
    exec:
    - ID
products:
  ID:
    consume:
    - action: limit.count
      counter: ID
      max: 3_000
    step_up:
      stages:
      - acquire:
        - action: inventory.grant
          item: ID
        - action: lottery.draw
          lottery: ID
        - action: award
          code: ID
        - action: ID
"""


def assert_loads_as(load, written, text):
    # Workers read the stored form.
    catalog = load(EVERY_TEXT.replace("ID", written)).catalog
    stored = catalog.model_validate_json(catalog.model_dump_json(exclude_defaults=True))
    own, [stage] = Rulebook(stored, [Award], None).offers(text)
    grant, draw, award, served = stage.acquire
    lottery = stored.lotteries[text]
    assert {
        *(stored.items[text].name, stored.items["other_item"].converts_to.item),
        *(lottery.guarantee.tier, lottery.tiers[0].name, *lottery.items),
        *(own.consume[0].counter, grant.item, draw.lottery, award.code, served.action),
        *stored.actions[text].exec,
    } == {text}
    assert own.consume[0].max == 3000


@pytest.mark.parametrize("text", LOOKALIKES)
def test_text_that_looks_like_something_else_loads_as_typed(load, text):
    assert_loads_as(load, text, text)


def yaml_allows_unquoted(text):
    """Whether YAML's syntax alone reads it as one piece of text, as a key and as a value."""
    try:
        read = YAML(typ="base", pure=True).load(f"a:\n  {text}: {text}\nb:\n- {text}\n")
    except YAMLError:
        return False
    return text != "<<" and read == {"a": {text: text}, "b": [text]}


@pytest.mark.filterwarnings("ignore::ruamel.yaml.error.ReusedAnchorWarning")
@pytest.mark.parametrize("seed", range(40 if FULL_SIZE else 2))
def test_any_id_or_name_comes_back_as_typed_quoted_or_not(load, seed):
    source, unquoted = Random(seed), 0
    numeric = [*"0011259__..+-e", "000", "true", "null"]
    anything = [*numeric, *LOOKALIKES[:-1], *",:'\"\\[]{}&*!|>%@`?=勇１é😀", "<<"]
    for _ in range(30):
        pieces = source.choice([numeric, anything])
        text = "".join(source.choices(pieces, k=source.randint(1, 3)))
        name = f"{text} {source.choice([*pieces, '#', '/'])}"
        for spell in (json.dumps, lambda t: "'" + t.replace("'", "''") + "'", str):
            if spell is not str or yaml_allows_unquoted(text):
                assert_loads_as(load, spell(text), text)
                unquoted += spell is str
            if spell is not str or yaml_allows_unquoted(name):
                assert (
                    load(f"items:\n  a:\n    name: {spell(name)}").catalog.items["a"].name == name
                )
    assert unquoted > 15


def test_a_quoted_merge_key_is_an_id(load):
    assert_loads_as(load, "'<<'", "<<")


def test_an_alias_is_text_or_a_number_by_where_it_is_used(load):
    step = "{action: inventory.grant, item: *n, count: *n}"
    [grant] = load("items: {11: , 1_1: {name: &n 1_1}}\n" + selling(step)).offers("p")[0].acquire
    assert (grant.item, grant.count) == ("1_1", 11)


def test_a_studios_step_gets_text_wherever_it_declares_text(load):
    step = (
        "{action: award, code: 5, note: null, labels: [1_1, true], pair: [1_1, 1_1], grade: true, "
        "badges: {a: {code: 1.50}}, season: 1.10, either: 1_1, lasts: 60}"
    )
    assert load(selling(step)).offers("p")[0].acquire == [
        Award(
            code="5",
            labels=["1_1", "true"],
            pair=(11, "1_1"),
            grade="true",
            badges={"a": Badge(code="1.50")},
            season=Season.FIRST,
            either=11,
            lasts=timedelta(minutes=1),
        )
    ]


def test_a_catalogue_that_was_read_rightly_keeps_its_version(load):
    rules = load("""
currencies: {1.5: {name: 100}}
items: {1001: {max: 1, converts_to: {item: null, currency: 1.5}}, 7, 8}
lotteries: {2: {pity_group: null, tiers: [{name: 5, rate: ~, prizes: [{item: 1001}]}]}}
actions: {guild.add: {echo: true}}
products:
  p:
    ends_at: 2999-12-31 23:59
    consume: [{action: wallet.withdraw, currency: 1.5, amount: 3_000}]
    acquire:
      - {action: inventory.grant, item: 1001}
      - {action: lottery.draw, lottery: 2}
      - {action: award, note: null, either: 5, lasts: 60}
      - {action: guild.add, dry_run, n: 1_000, ids: [1,500], ranks: {1: 5,2: }, on: true}
""")
    assert rules.version == "d7467e633cd720ea"


@pytest.mark.parametrize("name", ["name: ", '"name": null'])
def test_a_blank_or_jsons_null_is_not_text(load, name):
    with pytest.raises(CatalogError, match="expected text, not nothing"):
        load(f"items: {{a: {{{name}}}}}")


@pytest.mark.parametrize(
    "arguments",
    [
        "points: 1,000",
        "points: 1,234,567, guild: a",
        "points: 1, 000 ",
        "share: 0,5",
        "gift: {price: ¥1,980.50}",
        "text: 1,000 gems",
        "points: [1,000, 2,000]",
    ],
)
def test_a_number_that_a_comma_cuts_in_two_is_refused_with_its_line(load, arguments):
    with pytest.raises(CatalogError, match=r"^\S+shop.yaml:6: the comma after '.+' ends the value"):
        load(selling(f"{{action: guild.add, {arguments}}}"))


def test_a_blank_under_a_numbered_key_is_not_a_cut_number(load):
    step = "action: guild.add\n      1: 5\n      2:\n      3: {4: 5,6: , 7: 8,9:\n        }"
    [served] = load(selling(step)).offers("p")[0].acquire
    assert served.arguments() == {"1": 5, "2": None, "3": {"4": 5, "6": None, "7": 8, "9": None}}


def test_a_number_too_large_for_a_service_is_refused(load):
    with pytest.raises(CatalogError, match=r":6: 9+ is too large a number"):
        load(selling(f"{{action: guild.add, points: {'9' * 17}}}"))


@pytest.mark.parametrize(
    ("written", "instant"),
    [
        ("1970-01-01 00:00", "1970-01-01T00:00:00"),
        ("2030-04-30 24:00", "2030-05-01T00:00:00"),
        ("9999-12-31 23:59", "9999-12-31T23:59:00"),
        ("9999-12-31 23:59+09:00", "9999-12-31T14:59:00"),
        ("9999-12-31 23:59-08:00", "9999-12-31T23:59:59"),
    ],
)
def test_times_near_and_far_load(load, written, instant):
    catalog = load(f"{selling('{action: award}')}\n    ends_at: {written}").catalog
    assert catalog.instant(catalog.products["p"].ends_at).isoformat() == f"{instant}+00:00"


@pytest.mark.parametrize(
    ("written", "hint"),
    [
        *((name, "Asia/Tokyo") for name in ("Asia/Tokio", "ASIA/Tokyo_", "Tokyo")),
        ("America/New York", "America/New_York"),
        *((name, None) for name in ("JST", "KST", "PST", "UTC+9", "GMT+9", "Etc/GMT+15")),
        *((name, None) for name in ("Asia/Osaka", "Asia/Beijing", "America/San_Diego", "Asia")),
    ],
)
def test_a_hint_for_a_time_zone_is_true_or_absent(load, written, hint):
    with pytest.raises(CatalogError, match="unknown time zone") as raised:
        load(f"timezone: {written}")
    assert str(raised.value).partition("did you mean ")[2] == (f"{hint!r}?" if hint else "")
