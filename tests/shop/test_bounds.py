"""A purchase that could be charged and then never finish is turned away before it starts."""

import pytest

from tests.economy.shops import Shop, code, draw
from tests.support.rig import PLAYER, REMOTE, grant, withdraw
from twinstep import App, Applied, Rejected, TableStep
from twinstep.core.events import EVENTS

pytestmark = pytest.mark.virtual_time


def staged(*acquire):
    return {"step_up": {"after_last": "stay", "stages": [{"acquire": acquire}]}}


async def assert_turned_away(shop, quantity, why):
    gems = shop.gems()
    with pytest.raises(Rejected, match=why):
        await shop.buy(PLAYER, "odd", quantity)
    assert shop.gems() == gems


@pytest.mark.parametrize(
    "name", ["竜" * 36, '"' * 64, "\uffff" * 30], ids=["wide", "quotes", "ffff"]
)
async def test_the_prizes_of_an_accepted_purchase_fit_one_event(name):
    prizes = [{"item": name, "featured": True}]
    tiers = [{"name": name, "featured": {"rate": "100%"}, "prizes": prizes}]
    async with Shop() as shop:
        await shop.amend(
            items={name: {}},
            lotteries={"odd": {"tiers": tiers}},
            products={"odd": {"acquire": [draw("odd")]}},
        )
        await assert_turned_away(shop, 1000, "more prizes")

        events = (await shop.buy(PLAYER, "odd", 590)).events()
        assert max(len(EVENTS.encode_message(each).encode()) for each in events) < 256 * 1024


async def test_the_steps_that_stages_add_fit_the_record(fuse):
    letter = {"action": "mail", "text": "あ" * 1400}
    async with Shop(fuse=fuse) as shop:
        await shop.fund(1000)
        await shop.amend(
            actions={"mail": {"echo": True}},
            products={"odd": {"consume": [withdraw(1)], "acquire": [grant()], **staged(letter)}},
        )
        await assert_turned_away(shop, 98, "can record")


@pytest.mark.parametrize("gives", [{"acquire": [REMOTE]}, staged(REMOTE)], ids=["own", "stage"])
async def test_a_quantity_never_puts_a_services_refusal_past_the_point_of_no_return(gives):
    async with Shop() as shop:
        await shop.fund(1000)
        await shop.amend(products={"odd": {"consume": [withdraw(100)], **gives}})

        await assert_turned_away(shop, 3, "one at a time")
        assert (await shop.buy(PLAYER, "odd")).status == "completed"


async def test_a_remote_step_that_is_past_that_point_anyway_can_be_repeated():
    async with Shop() as shop:
        await shop.amend(products={"odd": {"acquire": [grant(), REMOTE]}})

        assert (await shop.buy(PLAYER, "odd", 3)).status == "completed"
        assert len(shop.guild.members) == 3


def wordy_shop(size, fuse):
    app = App()

    @app.step
    class Scroll(TableStep):
        action = "scroll.write"
        max_result_bytes = 9100

        def apply(self, context):
            return Applied({"text": "x" * size})

        def undo(self, context, result):
            pass

    @app.step
    class Library(TableStep):
        action = "library.open"
        phases = ("acquire",)

        def apply(self, context):
            return Applied(acquire=[Scroll()] * 45)

    return Shop(app=app, fuse=fuse)


SCROLL = {"action": "scroll.write"}


@pytest.mark.parametrize(
    ("consume", "acquire"),
    [([], [SCROLL] * 45), ([SCROLL] * 45, [grant()]), ([], [REMOTE, *[SCROLL] * 45])],
    ids=["acquires", "consumes", "after a service"],
)
async def test_results_that_could_fill_the_record_are_refused_with_nothing_taken(
    consume, acquire, fuse
):
    async with wordy_shop(9000, fuse) as shop:
        await shop.fund(100)

        refused = await shop.run(PLAYER, consume=[withdraw(100), *consume], acquire=acquire)

        assert (code(refused), shop.gems(), shop.guild.calls) == ("too_large", 100, [])
        assert not any(commit.in_ledger for commit in refused.commits)


async def test_added_steps_that_could_fill_the_record_end_in_a_refund(fuse):
    async with wordy_shop(9000, fuse) as shop:
        await shop.fund(100)

        refused = await shop.run(
            PLAYER, consume=[withdraw(100)], acquire=[{"action": "library.open"}]
        )

        assert (code(refused), shop.gems()) == ("too_large", 100)


async def test_results_that_fit_are_kept(fuse):
    async with wordy_shop(9000, fuse) as shop:
        assert code(await shop.run(PLAYER, acquire=[SCROLL] * 40)) == "completed"


async def test_one_commit_is_judged_by_what_it_records_and_not_by_what_it_might():
    async with wordy_shop(10, fuse=True) as shop:
        assert code(await shop.run(PLAYER, acquire=[SCROLL] * 100)) == "completed"


async def test_the_most_built_in_steps_still_fit(fuse):
    async with Shop(fuse=fuse) as shop:
        await shop.fund(100)
        steps = {"consume": [withdraw(1)] * 99, "acquire": [draw("standard", 1000)]}

        assert code(await shop.run(PLAYER, **steps)) == "completed"
