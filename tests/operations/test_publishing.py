"""Publishing, with several processes on one in-memory table, in virtual time."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from tests.catalog.editions import BUNDLED, edited, loaded, renamed
from tests.economy.shops import Shop
from tests.support.rig import PLAYER, fails, lands_then
from twinstep.core.acts import Act
from twinstep.core.errors import Conflict, Misconfigured, Rejected, Unavailable
from twinstep.core.paging import Paging
from twinstep.core.steps import Call
from twinstep.operations.catalog_history import history, with_diff
from twinstep.shop.versions import CatalogVersions, chunk_key
from twinstep.wiring import assemble

pytestmark = pytest.mark.virtual_time

ANN = Act("publish", "ann", "Spring sale")


def priced(gems, text=BUNDLED):
    return edited(("amount: 300}", f"amount: {gems}}}"), text=text)


def with_action(service):
    return priced(1).replace("{echo: true}", service)


class Studio(Shop):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    async def propose(self, text, in_s=None):
        at_us = in_s and self.clock.now_us() + in_s * 10**6
        return await self.runtime.publisher.propose(loaded(self.folder, text), at_us)

    async def publish(self, text, in_s=None, **options):
        return await self.do(self.propose(text, in_s), **options)

    async def do(self, proposing, **options):
        return await self.runtime.publisher.carry_out(await proposing, ANN, **options)

    async def roll_back(self, target=None, **options):
        return await self.do(self.runtime.publisher.propose_rollback(target), **options)

    @asynccontextmanager
    async def process(self, file=None, *, polls=True):
        settings = self._settings.model_copy(update={"catalog_source": "table"})
        catalog = file and loaded(self.folder, file)
        async with assemble(settings, self._app, catalog, self._adapters, polls=polls) as runtime:
            yield runtime

    async def charged(self, server):
        before = self.gems()
        await server.orders.purchase(PLAYER, next(self._keys), "pull_1", options=server.options)
        return before - self.gems()

    async def statuses(self):
        page = await history(self.store, self.clock.now_us(), Paging("", 100))
        return [each.status for each in page.entries]


@pytest.fixture
def studio(tmp_path):
    return Studio(tmp_path)


async def test_a_frozen_process_redeems_a_code_under_the_new_version(studio):
    async with studio:
        await studio.fund(300)
        await studio.publish(BUNDLED)
        async with studio.process(polls=False) as server:
            terms = server.code_desk.draft(server.catalogs.current.catalog, "pull_1", None, None)
            await server.code_desk.create("PULL", terms, ANN)
            await studio.publish(priced(100))
            await asyncio.sleep(60)
            await server.redemptions.redeem(PLAYER, None, "PULL", options=server.options)
        assert studio.gems() == 200


@pytest.mark.parametrize("polls", [True, False])
async def test_a_version_is_taken_up_and_a_purchase_makes_no_further_call(studio, polls):
    async with studio:
        await studio.fund(9000)
        await studio.publish(BUNDLED)
        async with studio.process(polls=polls) as server:
            await studio.publish(priced(250))
            await asyncio.sleep(9)
            assert await studio.charged(server) == 250
            await asyncio.sleep(60.5)  # Between two polls.
            studio.calls.clear()
            assert await studio.charged(server) == 250
            assert sorted(studio.calls) == ["commit", "read", "send"]
            await studio.settle()
            assert studio.gems() == 8500


async def test_a_thawed_process_that_cannot_look_sells_nothing_at_the_old_price(studio):
    async with studio:
        await studio.fund(9000)
        await studio.publish(BUNDLED)
        async with studio.process(polls=False) as server:
            await studio.publish(priced(250))
            await asyncio.sleep(60)
            studio.spoil("read", fails(Unavailable("down")))
            with pytest.raises(Unavailable):
                await studio.charged(server)
            await studio.settle()
            assert studio.gems() == 9000


async def test_a_scheduled_version_starts_on_time_unless_it_is_cancelled(studio):
    async with studio:
        await studio.fund(9000)
        await studio.publish(BUNDLED)
        await studio.publish(priced(100), in_s=100)
        second = await studio.publish(priced(200), in_s=200)
        hotfix = await studio.propose(priced(50))
        assert [str(each) for each in hotfix.later_differences] == ["price: 50 gem → 100 gem"]
        await studio.runtime.publisher.carry_out(hotfix, ANN)
        await studio.do(studio.runtime.publisher.propose_cancel(second.version))
        assert await studio.statuses() == ["live", "cancelled", "scheduled", "replaced"]
        async with studio.process(polls=False) as server:
            for wait_s, price in [(99, 50), (1.1, 100), (200, 100)]:
                await asyncio.sleep(wait_s)
                assert await studio.charged(server) == price
        assert (await studio.roll_back()).restores == 4


async def test_each_rollback_goes_one_further_back_and_is_logged(studio, monkeypatch):
    async def in_this_thread(work, *args, **kwargs):  # Virtual time sees no threads.
        return work(*args, **kwargs)

    monkeypatch.setattr(asyncio, "to_thread", in_this_thread)
    async with studio:
        versions = [(await studio.publish(priced(gems))).version for gems in (1, 2, 3)]
        assert [(await studio.roll_back()).version for _ in range(2)] == versions[1::-1]
        with pytest.raises(Rejected, match="published before"):
            await studio.roll_back()
        assert (await studio.roll_back(versions[2])).restores == 3
        told = await with_diff(studio.store, studio.runtime.catalogs, studio.clock.now_us(), 6)
        assert (told.actor, told.reason, told.status) == ("ann", "Spring sale", "live")
        assert [str(each) for each in told.differences] == ["price: 1 gem → 3 gem"]
        first = await history(studio.store, 0, Paging("", 4))
        rest = await history(studio.store, 0, Paging(first.next, 4))
        assert [each.number for each in first.entries + rest.entries] == [6, 5, 4, 3, 2, 1]
        assert len((await studio.runtime.staff_log.page(Paging("", 100))).entries) == 6


async def test_a_loss_needs_force_whether_now_by_rollback_or_by_what_is_scheduled(studio):
    more = edited(("\n  spark:", "\n  hat: {}\n  spark:"))
    async with studio:
        await studio.publish(more)
        with pytest.raises(Rejected, match="would lose"):
            await studio.publish(BUNDLED)
        assert (await studio.publish(BUNDLED, force=True)).forced
        await studio.publish(renamed("potion", "tonic"))
        await studio.roll_back()
        await studio.publish(more)
        with pytest.raises(Rejected, match="would lose"):
            await studio.roll_back()
        await studio.publish(priced(1, more), in_s=100)
        with pytest.raises(Rejected, match="would lose"):
            await studio.publish(edited(("\n  hat:", "\n  cap: {}\n  hat:"), text=more))


async def test_of_two_publishers_at_once_the_second_is_told(studio):
    async with studio:
        await studio.publish(BUNDLED)
        mine, theirs = await studio.propose(priced(1)), await studio.propose(priced(2))
        # Its first commit stores the catalogue. Its second lands, and conflicts with its own retry.
        studio.spoil("commit", None, lands_then(Conflict()))
        await studio.runtime.publisher.carry_out(theirs, ANN)
        with pytest.raises(Rejected, match="meanwhile"):
            await studio.runtime.publisher.carry_out(mine, ANN)
        assert await studio.statuses() == ["live", "replaced"]


@pytest.mark.parametrize("fault", ["damaged", "program", "unknown step"])
async def test_a_bad_version_leaves_old_and_new_processes_on_the_last_good_one(studio, fault):
    async with studio:
        await studio.fund(9000)
        await studio.publish(priced(250))
        async with studio.process() as running:
            catalog = loaded(studio.folder, with_action("{exec: [program]}"))
            if fault != "program":
                catalog = type(catalog)(
                    **catalog.model_dump(exclude_defaults=True) | {"actions": {}}
                )
            bad = await studio.do(studio.runtime.publisher.propose(catalog))
            if fault == "damaged":
                key = chunk_key(bad.version, 0)
                row = studio.store.rows[key]
                studio.store.rows[key] = replace(row, data='{"of":1,"gzip_base64":"AAAA"}')
            await asyncio.sleep(9)
            async with studio.process() as fresh:
                assert [await studio.charged(each) for each in (running, fresh)] == [250, 250]
            await studio.publish(priced(200))
            await asyncio.sleep(9)
            assert await studio.charged(running) == 200


async def test_a_program_comes_only_from_the_process_s_own_file(studio):
    called = []

    async def call(service, request):
        called.append(service.exec)

    async with studio:
        first = await studio.publish(with_action("{exec: [first]}"))
        second = await studio.publish(with_action("{exec: [second]}"))
        async with studio.process() as without_a_file:
            with pytest.raises(Misconfigured, match="runs a program"):
                without_a_file.require_catalog()
        async with studio.process(with_action("{exec: [own]}")) as server:
            assert server.catalogs.current.version == second.version
            versions = CatalogVersions(studio.store, (), call)
            versions.file_actions = server.catalogs.file_actions
        await versions.take_up(second.version)
        for each in (first, second):
            step = (await versions.get(each.version)).step("guild.contribute", {})
            await step.apply(Call(PLAYER, "key"))
        assert called == [("own",)] * 2
