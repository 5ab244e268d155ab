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
