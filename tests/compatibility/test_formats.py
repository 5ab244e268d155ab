"""Each value is written in the lowest format that holds it, and no field is lost unseen."""

import json
from contextlib import suppress
from dataclasses import replace

import pytest

from tests.compatibility.capture import deployment
from tests.compatibility.declared import printed
from tests.support.rig import PLAYER, REMOTE, Rig, deposit, hangs, withdraw
from twinstep import App, Applied, Refused, Rejected, State, TableStep, Unavailable
from twinstep.aws.item import to_item, to_row
from twinstep.core.codec import FORMAT
from twinstep.core.errors import Unreadable
from twinstep.core.ledger import LEDGER_ENTRIES, LEDGER_PREFIX
from twinstep.core.limits import MAX_BALANCE
from twinstep.core.rows import Key, Row
from twinstep.core.state import BuiltInState, declared_states
from twinstep.core.transaction import STEP_MESSAGES, TRANSACTIONS, StepMessage, transaction_key
from twinstep.operations.audit import audit
from twinstep.testing import run_in_virtual_time

pytestmark = pytest.mark.virtual_time

WALLET = Key(f"player#{PLAYER}", "wallet#gem")
BUILT_IN = {
    state.kind: state
    for state in declared_states()
    if state.__module__.startswith("twinstep.") and ".starter." not in state.__module__
}


def message_formats(bodies):
    return {json.loads(body)["format"] for body in bodies}


def newer_rows(rig):
    """The kind of each row that the table would hold in a format above 1."""
    rows = [to_row(to_item(row)) for row in rig.store.rows.values()]
    return [row.key.name.partition("#")[0] for row in rows if row.format > 1]


def rewrite(rig, key, change):
    data = json.loads(rig.store.rows[key].data)
    change(data)
    rig.store.rows[key] = replace(rig.store.rows[key], data=json.dumps(data))


def test_a_deployment_that_uses_nothing_new_writes_only_format_1():
    taken = run_in_virtual_time(deployment())

    assert {item["format"]["N"] for item in taken["items"]} == {"1"}
    assert message_formats(b for queue in taken["messages"].values() for b in queue) == {1}


async def test_a_refunded_lot_in_the_inbox_is_the_only_row_in_format_2():
    async with Rig() as rig:
        await rig.run(PLAYER, acquire=[deposit(10) | {"price": {"amount": 12, "currency": "JPY"}}])
        rig.guild.answers = [Unavailable("silent")] * 3 + [Refused("guild_full")]
        await rig.run(PLAYER, consume=[withdraw(10), REMOTE])
        rewrite(rig, WALLET, lambda wallet: wallet.update(free=MAX_BALANCE))
        await rig.settle()
        assert newer_rows(rig) == ["inbox"]

        [entry] = [key.name[len("inbox#") :] for key in rig.store.rows if "inbox#" in key.name]
        for room, left in [(4, ["inbox"]), (6, [])]:
            rewrite(rig, WALLET, lambda it, room=room: it.update(free=it["free"] - room))
            await rig.runtime.orders.claim(PLAYER, str(room), entry, options=rig.runtime.options)
            assert newer_rows(rig) == left


async def test_a_fence_and_the_try_that_replaces_it_are_format_1():
    async with Rig(fuse=False) as rig:
        await rig.fund(3000)
        with pytest.raises(Rejected):
            await rig.buy(PLAYER, "no_such_product", key="k")
        assert newer_rows(rig) == []

        rig.spoil("commit", hangs)
        with suppress(Unavailable):
            await rig.buy(PLAYER, "pull_10", key="k")
        assert any("replaces" in body for body in rig.steps.bodies)
        assert message_formats(rig.steps.bodies) == {1}

        await rig.settle()
        assert (rig.gems(), newer_rows(rig)) == (0, [])


async def test_a_transaction_gives_its_format_to_its_record_and_its_messages():
    async with Rig() as rig:
        newer = replace(await rig.run(PLAYER, acquire=[deposit(1)]), stored_format=2)

    row, body = newer.to_row(1), STEP_MESSAGES.encode_message(StepMessage("m", "0", newer))

    assert (row.format, message_formats([body])) == (2, {2})
    assert TRANSACTIONS.decode(row.data) == STEP_MESSAGES.decode_message(body).transaction == newer


def test_a_format_from_a_later_release_is_refused():
    with pytest.raises(Unreadable, match=f"format {FORMAT + 1} is unknown"):
        to_row(to_item(Row(WALLET, 1, "{}", format=FORMAT + 1)))
    with pytest.raises(Unreadable, match=f"format {FORMAT + 1} is unknown"):
        STEP_MESSAGES.decode_message(json.dumps({"format": FORMAT + 1}))


@pytest.mark.parametrize("kind", BUILT_IN)
def test_every_built_in_state_refuses_an_unknown_field(kind):
    assert issubclass(BUILT_IN[kind], BuiltInState)
    with pytest.raises(Unreadable) as refused:
        BUILT_IN[kind].of(Row(WALLET, 1, '{"debt": 1}'))

    assert ("debt",) in [fault["loc"] for fault in refused.value.__cause__.errors()]


def test_an_unknown_field_is_refused_deep_in_a_row():
    data = '{"by_id": {"a": {"opened_at_s": 1, "expires_at_s": 1, "region": "x"}}}'

    with pytest.raises(Unreadable, match="region"):
        BUILT_IN["sockets"].of(Row(WALLET, 1, data))


async def test_a_purchase_leaves_a_wallet_with_an_unknown_field_as_it_was():
    async with Rig() as rig:
        await rig.fund(3000)
        rewrite(rig, WALLET, lambda wallet: wallet.update(debt=500))
        before = dict(rig.store.rows)

        with pytest.raises(Unavailable):
            await rig.buy(PLAYER, "pull_10")

        assert rig.store.rows == before
        [found, *_] = (await audit(rig.store, rig.clock)).violations
        assert (found.code, "debt" in found.detail) == ("unreadable", True)


async def test_a_late_copy_leaves_a_record_with_an_unknown_field_as_it_was():
    async with Rig(fuse=False) as rig:
        await rig.fund(3000)
        rig.spoil("commit", None, hangs)
        key = transaction_key((await rig.buy(PLAYER, "pull_10")).id)
        rewrite(rig, key, lambda record: record["steps"][0].update(debt=500))
        before = dict(rig.store.rows)

        with pytest.raises(Unreadable, match="debt"):
            await rig.runtime.executor.handle(rig.steps.bodies[0])

        assert rig.store.rows == before


async def test_a_plan_with_an_unknown_field_is_not_run():
    async with Rig() as rig:
        await rig.run(PLAYER, acquire=[deposit(1)])
        message = json.loads(rig.steps.bodies[0])
    message["transaction"]["debt"] = 500

    with pytest.raises(Unreadable, match="debt"):
        STEP_MESSAGES.decode_message(json.dumps(message))


async def test_a_ledger_entry_opens_with_unknown_fields():
    async with Rig() as rig:
        await rig.fund(3000)
        [key] = [key for key in rig.store.rows if key.name.startswith(LEDGER_PREFIX)]
        entry = LEDGER_ENTRIES.decode(rig.store.rows[key].data)

        rewrite(rig, key, lambda it: (it.update(region="x"), it["changes"][0].update(reason="y")))

        assert LEDGER_ENTRIES.decode(rig.store.rows[key].data) == entry
        assert (await audit(rig.store, rig.clock)).violations == []


async def test_a_studios_state_drops_a_field_that_it_no_longer_declares():
    class Visits(State):
        kind = "formats.visits"
        count: int = 0
        stored_format: int = 7  # A studio's field of this name means nothing to Twinstep.

    class Visit(TableStep):
        action = "formats.visit"
        phases = ("acquire",)

        def apply(self, context):
            context.put(Visits(count=context.get(Visits).count + 1))
            return Applied()

    app, key = App(), Visits.key(PLAYER, "")
    app.step(Visit)
    async with Rig(app=app) as rig:
        rig.store.rows[key] = Row(key, 1, '{"count": 1, "retired": true}')

        await rig.run(PLAYER, acquire=[{"action": "formats.visit"}])

        assert (rig.store.rows[key].data, rig.store.rows[key].format) == ('{"count":2}', 1)


def test_no_part_of_a_catalogue_ignores_an_unknown_key():
    """So a release refuses a stored catalogue that is too new for it, whatever its format."""
    schema = printed("catalog", "schema")
    parts = {"Catalog": schema, **schema["$defs"]}

    open_ended = {
        name
        for name, part in parts.items()
        if "properties" in part and part.get("additionalProperties") is not False
    }

    assert open_ended == {"consume", "acquire"}  # The step that each names checks its own keys.
