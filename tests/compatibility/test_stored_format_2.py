"""What came with format 2 opens whole. Never edit the fixture to make these pass."""

import pytest

from tests.compatibility.format_2 import ACT, claim, credit, redeem, refund
from tests.compatibility.test_stored import RELEASED, restored
from tests.support.erasing import naming
from twinstep.core.paging import Paging
from twinstep.core.rows import kind_and_name
from twinstep.core.state import BuiltInState, declared_states
from twinstep.economy.energy.model import Gauge
from twinstep.economy.inbox.model import InboxEntry
from twinstep.economy.limits.model import StockTally
from twinstep.economy.lottery.choices import Choice
from twinstep.economy.packs.held import list_held
from twinstep.economy.passes.model import HeldPass
from twinstep.economy.wallet.debt import Debt
from twinstep.economy.wallet.model import Wallet
from twinstep.operations.erasure import Eraser

pytestmark = pytest.mark.virtual_time

ALL = Paging("", 100)


async def test_a_fixture_holds_every_kind_of_built_in_state():
    kinds = set()
    for version in RELEASED:
        async with restored(version) as rig:
            kinds |= {kind_and_name(key)[0] for key in rig.store.rows}
    ours = (
        each for each in declared_states(BuiltInState) if each.__module__.startswith("twinstep")
    )

    assert {each.kind for each in ours} <= kinds


async def test_each_row_that_needs_format_2_is_there():
    async with restored("format-2") as rig:
        newer = [row for row in rig.store.rows.values() if row.format == 2]

    assert {kind_and_name(row.key)[0] for row in newer} == {
        "inbox",
        "sockets",
        "transaction",
        "wallet",
    }
    for field in ("in_debt", "expiring", "price_per", "energy", "closed"):
        assert any(f'"{field}"' in row.data for row in newer), field


async def test_each_new_kind_of_transaction_is_finished():
    async with restored("format-2") as rig:
        await rig.settle()

        gems = {"crediting": 3600, "refunding": 0, "choosing": 0, "claiming": 7, "lapsing": 500}
        assert {player: rig.gems(player) for player in gems} == gems
        assert rig.state(Wallet, "lapsing", "gem").expiring
        assert rig.items("choosing").total() == 1
        assert rig.state(Wallet, "redeeming", "coin").balance == 300


async def test_orders_keep_their_debt_and_are_not_credited_again():
    async with restored("format-2") as rig:
        assert rig.state(Debt, "debtor", "gem").amount == 2400
        assert (await credit(rig, "debtor")).status == "completed"
        assert rig.gems("debtor") == 0
        await refund(rig, "debtor", 0)
        assert (rig.gems("debtor"), rig.state(Debt, "debtor", "gem").amount) == (600, 0)
        assert [each.payment.order for each in (await list_held(rig.store, ALL)).entries] == [
            "held"
        ]
        waiting = [
            InboxEntry.of(row)
            for row in rig.store.rows.values()
            if "price_per" in row.data and row.format == 2
        ]
        assert [(each.goods[0].amount, each.goods[0].unit_price) for each in waiting] == [
            (1500, "1")
        ]


async def test_a_player_keeps_each_new_mechanic():
    async with restored("format-2") as rig:
        [stock] = [
            row for key, row in rig.store.rows.items() if kind_and_name(key)[0] == StockTally.kind
        ]
        [broadcast] = await rig.runtime.broadcasts.read_all()

        assert StockTally.of(stock).used == 1
        assert rig.state(Gauge, "holder", "stamina").amount == 40
        assert rig.state(HeldPass, "holder", "monthly").days == 30
        assert rig.state(Choice, "holder", "armoury").prize == "bow"
        assert (await rig.buy("holder", "pass_gift")).status == "completed"
        assert (await redeem(rig, "late", "SINGLE")).refusal.code == "code_used_up"
        options = rig.runtime.options
        again = await rig.runtime.orders.claim("holder", "again", broadcast.id, options=options)
        assert again.refusal.code == "not_in_inbox"
        assert (await claim(rig, "late", broadcast.id)).status == "completed"


async def test_staff_find_their_log_their_catalogue_and_an_unfinished_erasure():
    async with restored("format-2") as rig:
        assert {each.reason for each in (await rig.runtime.staff_log.page(ALL)).entries} == {
            ACT.reason
        }
        assert "pull_10" in (await rig.runtime.publisher.live()).products
        assert naming(rig.store.rows, "erased-in-part")

        await Eraser(rig.store, rig.clock, "erased-in-part", in_flight_s=0).erase(ACT)

        assert not naming(rig.store.rows, "erased-in-part")
