"""Packs and orders over HTTP."""

from uuid import UUID

import pytest

from tests.economy.packs.till import Till, payment
from tests.support.rig import PLAYER, withdraw
from tests.support.stack import bearer

ORDER = {"player": PLAYER, "store": "steam", "order": "480/17", "pack": "starter"}
PATH = "/v1/admin/orders/steam/480%2F17"


@pytest.fixture
async def till():
    async with Till() as running:
        yield running


@pytest.fixture
async def http(till):
    async with till.http() as client:
        client.headers.update(bearer("ops", admin=True))
        yield client


async def test_the_limit_and_the_bonus_show_before_payment(till, http):
    async def starter():
        shown = (await http.get("/v1/packs", headers=bearer(PLAYER))).json()
        assert UUID(shown["account_token"])
        entry = shown["entries"][-1]
        return entry["id"], entry["available"], entry["remaining"], len(entry["first_time"])

    assert await starter() == ("starter", True, 1, 1)
    await till.credit(payment(pack="starter", quantity=2))
    assert await starter() == ("starter", False, 0, 0)
    till.clock.advance(24 * 3600)
    assert await starter() == ("starter", True, 1, 0)
    assert (await till.buy(PLAYER, "spend_100")).status == "completed"
    keyed = bearer(PLAYER) | {"Idempotency-Key": "k"}
    bought = await http.post("/v1/purchases", json={"product": "starter"}, headers=keyed)
    assert bought.status_code == 404


async def test_an_admin_credits_looks_up_refunds_and_reverses(till, http):
    first = await http.post("/v1/admin/orders", json=ORDER)
    again = await http.post("/v1/admin/orders", json=ORDER | {"pack": "gems_1000"})
    assert (first.status_code, again.json()) == (200, first.json())
    other = await http.post("/v1/admin/orders", json=ORDER | {"player": "p2"})
    assert (other.status_code, other.json()["code"]) == (409, "order_already_redeemed")
    shown = (await http.get(PATH)).json()
    assert (shown["player"], shown["pack"], shown["status"]) == (PLAYER, "starter", "credited")

    await till.run(PLAYER, consume=[withdraw(400)])
    refunds = [await http.post(f"{PATH}/refund", json={"reason": "fraud"}) for _ in range(2)]
    assert (refunds[0].status_code, refunds[0].json()) == (200, refunds[1].json())
    wallet = (await http.get("/v1/me/wallet", headers=bearer(PLAYER))).json()
    assert wallet["balances"]["gem"] == {"free": 0, "paid": 0, "total": 0, "debt": 300}
    shown = (await http.get(PATH)).json()
    assert (shown["status"], shown["reason"]) == ("refunded", "fraud")
    own = await http.get("/v1/me/orders", headers=bearer(PLAYER))
    assert own.json() == (await http.get(f"/v1/admin/players/{PLAYER}/orders")).json()
    assert own.json()["entries"][0]["status"] == "refunded"
    assert "fraud" not in own.text + refunds[0].text

    await http.post(f"{PATH}/refund", json={"reason": "won", "percent": 0})
    shown = (await http.get(PATH)).json()
    assert (shown["status"], [each["amount"] for each in shown["refunds"]]) == (
        "credited",
        [500, 0],
    )


async def test_an_unknown_pack_is_listed_until_it_is_finished(till, http):
    kept = await http.post("/v1/admin/orders", json=ORDER | {"pack": "typo", "quantity": 2})
    assert (kept.status_code, kept.json()["code"]) == (404, "pack_not_found")
    [listed] = (await http.get("/v1/admin/held-orders")).json()["entries"]
    assert (listed["player"], listed["reason"]) == (PLAYER, "unknown_pack")
    assert (await http.get(PATH)).json()["status"] == "held"
    await http.post("/v1/admin/orders", json=ORDER)
    assert (await http.get("/v1/admin/held-orders")).json()["entries"] == []
    assert await till.balance() == (100, 600, 0)


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/v1/admin/orders", ORDER | {"store": "Steam"}, 404),
        ("/v1/admin/orders", ORDER | {"order": "a b"}, 422),
        ("/v1/admin/orders", ORDER | {"quantity": 0}, 422),
        ("/v1/admin/orders", ORDER | {"price": {"amount": 9.99, "currency": "USD"}}, 422),
        ("/v1/admin/orders/nowhere/1/refund", {"reason": "x"}, 404),
        (f"{PATH}/refund", {}, 422),
        (f"{PATH}/refund", {"reason": " "}, 422),
        (f"{PATH}/refund", {"reason": "x", "percent": 101}, 422),
    ],
)
async def test_bad_input_changes_nothing(till, http, path, body, status):
    before = dict(till.store.rows)
    assert (await http.post(path, json=body)).status_code == status
    assert (await http.post(path, json=body, headers=bearer(PLAYER))).status_code == 403
    assert (await http.get(PATH)).status_code == 404
    assert till.store.rows == before
