"""A player's chosen rate-up. Left to chance, the armoury all but always gives an axe."""

import pytest

from tests.economy.arena import Arena
from tests.economy.lottery.game import CATALOG, TEXT, assert_reported, differences
from tests.support.rig import PLAYER
from twinstep.core.transaction import transaction_key

CHOSEN = "chosen: {guarantee_after: 2}"


async def forge(game, times, player=PLAYER):
    return [prize["item"] for prize in (await game.buy(player, "forge", times)).prizes]


async def test_the_choice_comes_after_so_many_misses_and_only_for_its_player(fuse):
    async with Arena(CATALOG, fuse=fuse) as game:
        assert await forge(game, 4) == ["axe"] * 4
        await game.buy(PLAYER, "wish_sword")
        assert await forge(game, 2) + await forge(game, 4) == ["axe", "axe", "sword"] * 2
        assert await forge(game, 4, "other") == ["axe"] * 4


async def test_choosing_again_keeps_the_count_and_choosing_another_restarts_it():
    async with Arena(CATALOG) as game:
        seen = [(await game.get("me/lotteries/armoury"))["chosen"]]
        for product in ("wish_sword", "forge", "wish_sword", "wish_bow"):
            await game.buy(PLAYER, product)
            seen.append((await game.get("me/lotteries/armoury"))["chosen"])
        await forge(game, 2)
        [tier] = (await game.get("lotteries/armoury/odds"))["tiers"]
    assert seen[0]["options"] == ["axe", "sword", "bow"]
    assert [(each["item"], each["certain_within"]) for each in seen] == [
        *((None, None), ("sword", 3), ("sword", 2), ("sword", 2), ("bow", 3))
    ]
    assert [prize["next_pull_rate"] for prize in tier["prizes"]] == [0, 0, 1]


async def test_the_chosen_prize_takes_no_further_read_and_survives_a_rename(tmp_path):
    async with Arena(CATALOG) as game:
        await game.buy(PLAYER, "wish_sword")
        await forge(game, 2)
        renamed = TEXT.replace("item: sword", "item: sabre")
        await game.publish(tmp_path, renamed.replace("  sword: {", "  sabre: {formerly: sword, "))
        assert await game.round_trips(game.buy(PLAYER, "forge")) == ["read", "commit"]
        assert await game.inventory(PLAYER) == {"axe": 2, "sabre": 1}


async def test_the_audit_sees_a_choice_that_was_not_made():
    async with Arena(CATALOG) as game:
        key = transaction_key((await game.buy(PLAYER, "wish_bow")).id)
        assert await game.audit_if(key, '"chosen":"bow"', '"chosen":"axe"') == {"undelivered"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("armoury, item: bow", "armoury, item: dust", "unknown choice 'dust'"),
        ("armoury, item: bow", "ramp, item: sword", "has `chosen`"),
        (CHOSEN, "chosen: {rate: 5%}", "guarantee_after"),
        (
            CHOSEN + "\n        prizes: [",
            CHOSEN + "\n        prizes: [{item: bow, count: 2}, ",
            "only once",
        ),
    ],
)
def test_a_mistake_is_reported_on_its_line(tmp_path, old, new, message):
    assert_reported(tmp_path, old, new, message)


def test_the_diff_calls_a_choice_that_goes_a_loss(tmp_path):
    found = differences(
        tmp_path, ("{item: axe, weight", "{item: dust, weight"), (CHOSEN, CHOSEN.replace("2", "3"))
    )
    assert "LOSS lottery armoury: players lose their choice of axe" in found
    assert "lottery armoury: choice of top: guarantee_after 2 → guarantee_after 3" in found
