"""The recipes of docs/limited-events.md do what the page says."""

import json

import pytest
from ruamel.yaml import YAML

from tests.economy.shops import code
from tests.economy.tables import Game
from tests.support.docs import blocks
from tests.support.rig import PLAYER

pytestmark = pytest.mark.virtual_time


@pytest.fixture
def recipes(tmp_path):
    whole, *additions = map(YAML(typ="safe").load, blocks("limited-events", "yaml"))
    for addition in additions:
        for section, entries in addition.items():
            whole.setdefault(section, {}).update(entries)
    path = tmp_path / "recipes.json"
    path.write_text(json.dumps(whole))
    return path


async def test_a_crown_for_each_player_from_one_stock(recipes):
    async with Game(recipes) as game:
        await game.fund(1000)

        told = [code(await game.buy(PLAYER, "crown")) for _ in range(2)]

        assert told == ["completed", "limit_reached"]
        [crown] = [e for e in (await game.get("products", "p2"))["entries"] if e["id"] == "crown"]
        assert (crown["stock"], crown["remaining"]) == (99, 1)


async def test_petals_go_after_the_event_and_a_bonus_after_thirty_days(recipes):
    async with Game(recipes) as game:
        game.go_to("2030-04-30T12:00+09:00")
        for product in ("festival_quest", "festival_potion"):
            await game.buy(PLAYER, product)
        assert await game.get("me/wallet/expiring") == json.loads(*blocks("limited-events", "json"))
        await game.buy(PLAYER, "login_bonus")

        game.go_to("2030-05-08T04:00+09:00")
        assert code(await game.buy(PLAYER, "festival_potion")) == "insufficient_funds"
        for moment, gems in [("2030-05-31T03:59+09:00", 50), ("2030-05-31T04:00+09:00", 0)]:
            game.go_to(moment)
            assert (await game.get("me/wallet"))["balances"]["gem"]["total"] == gems
