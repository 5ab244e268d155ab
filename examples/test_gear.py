import pytest
from gear import Piece, app

from twinstep.testing import World, run_in_virtual_time


async def start(world, *, ore):
    """Leaves the player with a sword and 900 gold. Returns the sword's name and its upgrade."""
    gold = {"action": "wallet.deposit", "currency": "gold", "amount": 1000}
    materials = {"action": "inventory.grant", "item": "ore", "count": ore}
    await world.run("p1", acquire=[gold, materials])
    name = (await world.buy("p1", "sword")).steps[-1].result["piece"]
    return name, {"action": "gear.upgrade", "piece": name}


async def gold_and_ore(world):
    return (await world.wallet("p1"))["gold"].total, (await world.inventory("p1"))["ore"]


def test_each_piece_is_rolled_once():
    async def play():
        async with World("gear.yaml", app) as world:
            await start(world, ore=1)
            bought = await world.buy("p1", "sword", 9)
            await world.settle()

            shown = {step.result["piece"]: step.result["attack"] for step in bought.steps[1:]}
            assert shown == {name: world.state(Piece, "p1", name).attack for name in shown}
            assert len(shown) == 9
            assert 10 <= min(shown.values()) < max(shown.values()) <= 30

    run_in_virtual_time(play())


@pytest.mark.parametrize("fuse", [True, False])
def test_an_upgrade_takes_all_of_its_materials_or_none(fuse):
    async def play():
        async with World("gear.yaml", app, fuse=fuse) as world:
            name, upgrade = await start(world, ore=5)

            assert (await world.run("p1", consume=[upgrade])).status == "completed"
            assert (await world.run("p1", consume=[upgrade])).refusal.code == "insufficient_items"
            assert (await world.run("p2", consume=[upgrade])).refusal.code == "no_such_piece"

            assert world.state(Piece, "p1", name).level == 2
            assert await gold_and_ore(world) == (850, 3)

    run_in_virtual_time(play())


def test_an_upgrade_that_another_has_overtaken_is_refunded():
    async def play():
        async with World("gear.yaml", app, fuse=False) as world:
            name, upgrade = await start(world, ore=10)
            await world.run("p1", consume=[upgrade])

            # What an upgrade has left to run, if it was priced before that one landed.
            gold = {"action": "wallet.withdraw", "currency": "gold", "amount": 50}
            level_up = {"action": "gear.level_up", "piece": name, "paid_at_level": 1}
            overtaken = await world.run("p1", consume=[gold], acquire=[level_up])

            assert overtaken.refusal.code == "piece_changed"
            assert world.state(Piece, "p1", name).level == 2
            assert await gold_and_ore(world) == (850, 8)

    run_in_virtual_time(play())
