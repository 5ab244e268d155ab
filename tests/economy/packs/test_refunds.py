"""Refunds are taken back once, and what is missing becomes debt."""

import asyncio
from fractions import Fraction
from random import Random

import pytest

from tests.economy.packs.till import Till, events, notice, payment
from tests.economy.shops import code, paid
from tests.support.rig import PLAYER, REMOTE, deposit, fails, grant, use, withdraw
from twinstep import Refused, Unavailable
from twinstep.core.payments import Money
from twinstep.economy.wallet.model import MAX_LOTS

pytestmark = pytest.mark.virtual_time


async def spend(till, gems, **more):
    assert code(await till.run(PLAYER, consume=[withdraw(gems) | more])) == "completed"


async def test_it_takes_its_own_price_then_free_then_other_lots(fuse):
    async with Till(fuse=fuse) as till:
        await till.credit()
        await spend(till, 600)
        await till.run(PLAYER, acquire=[paid(500, 100), paid(100, 120), deposit(300)])
        before = till.wallet()
        await till.refund(share="1/2")
        assert (till.wallet().free, till.lots()) == (300, [(500, "1/5")])
        await till.refund(share="9/10", day=1)
        assert (till.wallet().free, till.lots()) == (0, [(400, "1/5")])
        await till.refund(share="6/10", day=2)
        assert (till.wallet().free, till.lots()) == (200, [(500, "1/5")])
        await till.refund(share=0, day=3)
        assert till.wallet() == before


async def test_ten_notices_at_once_take_it_back_once(fuse):
    async with Till(fuse=fuse) as till, till.servers(10) as servers:
        await till.credit()
        await till.credit(payment("o2"))
        answers = await asyncio.gather(
            *(
                s.payments.refund(notice(day=n % 3), options=s.options)
                for n, s in enumerate(servers)
            )
        )
        await till.settle()
        assert await till.balance() == (0, 1000, 0)
        assert len({answer.id for answer in answers if events(answer)}) == 1


async def test_the_newest_notice_wins_in_whatever_order_they_come(fuse):
    async with Till(fuse=fuse) as till:
        await till.credit()
        await till.refund(share=0, day=2)
        await till.refund(day=1)
        assert till.gems() == 1000
        await till.refund(day=3)
        await till.refund(share=0, day=2)
        assert till.gems() == 0


async def test_whatever_enters_the_wallet_pays_debt_first(fuse):
    async with Till(fuse=fuse) as till:
        await till.credit()
        await spend(till, 900)
        refunded = events(await till.refund())["order.refunded"]
        assert refunded["debt"] == [{"currency": "gem", "amount": 900}]
        assert (await till.balance(), till.formats()) == ((0, 0, 900), {"wallet#gem"})
        await till.run(PLAYER, acquire=[deposit(100)])
        gift = {"action": "inbox.send", "rewards": [{"currency": "gem", "amount": 200}]}
        await till.run(PLAYER, acquire=[gift])
        await till.claim(*till.inbox())
        assert await till.balance() == (0, 0, 600)
        assert code(await till.buy(PLAYER, "spend_100")) == "insufficient_funds"
        await till.credit(payment("o2", price=Money(900, "USD")))
        assert (await till.balance(), till.formats()) == ((0, 400, 0), set())
        assert "order.refund_reversed" in events(await till.refund(share=0, day=1))
        assert (till.wallet().free, till.lots()) == (300, [(100, "6/5"), (1000, "9/10")])


async def test_an_undo_pays_debt(fuse):
    async with Till(fuse=fuse) as till:
        await till.credit()
        till.guild.answers = [asyncio.Event(), Refused("full")]
        pending = await till.run(PLAYER, consume=[withdraw(700)], acquire=[REMOTE])
        await till.refund(share="9/10")
        assert await till.balance() == (0, 0, 600)
        await till.settle()
        assert (code(await till.find(pending)), await till.balance()) == ("full", (0, 100, 0))


@pytest.mark.parametrize(("share", "left"), [(1, (0, 0, 0)), ("1/2", (50, 150, 0))])
@pytest.mark.parametrize("named", ["o1", "pi_1"])
async def test_a_refund_may_come_before_its_order(fuse, share, left, named):
    async with Till(fuse=fuse) as till:
        early = await till.refund(named, share)
        assert [event.player for event in early.events()] == [None, None]
        credit = await till.credit(payment(pack="starter", refund_id="pi_1"))
        assert list(events(credit)) == ["order.credited", "order.refunded"]
        assert await till.balance() == left
        await till.refund(named, share)
        assert await till.balance() == left
        assert "order.refund_reversed" in events(await till.refund(named, 0, day=1))
        assert (await till.balance(), till.held("ticket")) == ((100, 300, 0), 4)


async def test_a_refund_finds_an_order_that_an_admin_credited_under_fewer_ids():
    async with Till() as till:
        await till.credit()
        await till.refund("pi_1")
        await till.credit(payment(refund_id="pi_1"))
        assert till.gems() == 0
        await till.credit(payment("pi_1"))
        await till.refund("pi_1", 0, day=1)
        assert till.gems() == 1000


async def test_other_goods_are_taken_where_they_remain(fuse):
    async with Till(fuse=fuse) as till:
        await till.run(PLAYER, acquire=[grant("hero"), grant("ticket", 3)])
        await till.credit(payment(pack="starter"))
        await till.run(PLAYER, consume=[use("ticket", 4), withdraw(30)])
        refunded = events(await till.refund())["order.refunded"]
        assert refunded["not_taken"] == [
            {"item": "ticket", "count": 1},
            {"currency": "gem", "amount": 30},
        ]
        assert (till.items(), till.inbox(), till.wallet("coin").free) == ({"hero": 1}, {}, 0)
        assert await till.balance() == (0, 0, 0)
        await till.refund(share=0, day=1)
        assert (till.items(), till.wallet("coin").free) == ({"hero": 1, "ticket": 3}, 50)
        assert await till.balance() == (70, 300, 0)


async def test_what_another_service_gave_is_recorded_or_never_given(fuse):
    async with Till(fuse=fuse) as till:
        await till.credit(payment(pack="membership"))
        assert events(await till.refund())["order.refunded"]["not_taken"] == [REMOTE]
        await till.refund("o2")
        await till.credit(payment("o2", "membership"))
        assert (len(till.guild.members), till.held("potion")) == (1, 0)
        await till.refund("o2", 0, day=1)
        assert (len(till.guild.members), till.held("potion")) == (2, 2)


async def test_paid_currency_is_taken_from_the_inbox_where_it_waits():
    async with Till() as till:
        for start in range(0, MAX_LOTS, 50):
            await till.run(PLAYER, acquire=[paid(1, 2 + n) for n in range(start, start + 50)])
        await till.credit()
        await till.refund(share="1/4")
        assert [goods["amount"] for [goods] in till.inbox().values()] == [750]
        await till.refund(day=1)
        assert (till.inbox(), await till.balance()) == ({}, (0, MAX_LOTS, 0))
        await till.refund(share=0, day=2)
        assert till.lots()[-2:] == [(250, "6/5"), (750, "6/5")]


@pytest.mark.parametrize("seed", range(8))
async def test_any_history_nets_to_what_was_kept_less_what_was_spent(fuse, seed):
    random, shares, credited, other = Random(seed), {}, set(), 0
    async with Till(fuse=fuse) as till:
        for day in range(40):
            order, amount = f"o{random.randrange(4)}", random.randint(1, 900)
            match random.randrange(4):
                case 0:
                    await till.credit(payment(order, price=Money(random.choice([7, 1200]), "JPY")))
                    credited.add(order)
                case 1:
                    shares[order] = Fraction(random.randint(0, 3), 3)
                    await till.refund(order, shares[order], day)
                case 2:
                    await till.run(
                        PLAYER, acquire=[random.choice([deposit(amount), paid(amount, 5)])]
                    )
                    other += amount
                case _ if amount <= till.gems():
                    await spend(till, amount)
                    other -= amount
            net = other + sum(1000 - int(1000 * shares.get(each, 0)) for each in credited)
            free, bought, debt = await till.balance()
            assert (free + bought, debt) == (max(net, 0), max(-net, 0))


async def test_a_copy_that_reads_a_new_record_beside_an_old_order_reads_again(caplog):
    async with Till(fuse=False) as till:
        await till.refund(share="1/2")
        await till.settle()
        old_order = {k: row for k, row in till.store.rows.items() if "pack_order" in str(k)}
        assert old_order
        # The inline copy credits and gives, and dies before it takes back.
        till.spoil("commit", None, None, *[fails(Unavailable("the table is down"))] * 10)
        assert (await till.credit()).current.action == "order.take_back"
        till.heal()

        async def torn(proceed):
            return await proceed() | old_order

        till.spoil("read", None, torn)
        await till.settle()

        assert await till.balance() == (0, 500, 0)
        assert "IndexError" not in caplog.text
