"""A key is bound to its player and its body, on every path."""

import asyncio

import pytest

from tests.support.rig import PLAYER, Rig, deposit, hangs
from tests.support.stack import STARTER
from twinstep import Rejected, Unavailable
from twinstep.catalog.loading import load_catalog

pytestmark = pytest.mark.virtual_time


async def reuse(rig):
    with pytest.raises(Rejected) as caught:
        await rig.buy_with("k", "pull_1")
    return caught.value.code


@pytest.mark.parametrize("mode", ["hedged", "queue"])
@pytest.mark.parametrize("state", ["pending", "final"])
async def test_another_body_is_turned_away_and_the_original_still_finishes(mode, state):
    async with Rig(mode=mode) as rig:
        await rig.fund(5000)
        await rig.buy_with("k", respond_async=True)
        if state == "final":
            await rig.settle()

        assert await reuse(rig) == "idempotency_key_reused"
        await rig.settle()

        assert (rig.gems(), rig.items().total()) == (2000, 10)


async def test_two_bodies_under_a_key_that_was_never_stored_buy_only_one():
    async with Rig() as rig:
        await rig.fund(5000)
        rig.spoil("commit", hangs)
        with pytest.raises(Unavailable):
            await rig.buy_with("k")

        await rig.buy_with("k", "pull_1")
        await rig.settle()

        assert (rig.gems(), rig.items().total()) == (4700, 1)


async def test_copies_of_one_request_sent_together_buy_once():
    async with Rig() as rig:
        await rig.fund(30_000)

        answers = await asyncio.gather(*(rig.buy_with("k") for _ in range(10)))
        await rig.settle()

        assert all(answer == answers[0] for answer in answers)
        assert rig.gems() == 27_000


async def test_players_and_admins_each_have_keys_of_their_own():
    async with Rig() as rig:
        mine, yours = [await rig.buy(player, "pull_1", key="k") for player in (PLAYER, "p2")]
        admins = await rig.run(PLAYER, acquire=[deposit(5)], key="k")

        assert len({mine.id, yours.id, admins.id}) == 3
        assert rig.gems() == 5


async def test_a_purchase_is_replayed_after_its_product_has_left_the_shop(tmp_path):
    (tmp_path / "next.yaml").write_text(STARTER.read_text().replace("pull_10", "pull_ten"))
    async with Rig() as rig:
        await rig.fund(3000)
        first = await rig.buy_with("k")
        await rig.runtime.catalogs.publish(load_catalog(tmp_path / "next.yaml"))

        assert await rig.buy_with("k") == first
        with pytest.raises(Rejected, match="pull_10"):
            await rig.buy_with("new")
        with pytest.raises(Rejected, match="another body"):
            await rig.buy_with("k", "never_sold")
