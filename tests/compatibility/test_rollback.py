"""After a rollback, the released code refuses what it would misread."""

from concurrent.futures import ThreadPoolExecutor

from tests.compatibility.fleet import Side
from tests.support.rig import deposit, use, withdraw
from tests.support.stack import STARTER, fresh
from twinstep.local.proxy import Proxy

PACKS = """
stores: {steam: {formerly: [pc]}}
packs: {gems: {price: {amount: 1200, currency: JPY}, paid: {currency: gem, amount: 1000}}}
"""


def test_a_rollback_forgives_no_debt_and_credits_no_order_again(release, emulator, tmp_path):
    (catalog := tmp_path / "packs.yaml").write_text(STARTER.read_text() + PACKS)
    name = fresh("test")
    with (
        Side(emulator.url, None, release.variables, name=name) as old_side,
        Side(emulator.url, None, {}, name=name, catalog=catalog) as new_side,
    ):
        assert old_side.command("provision").returncode == 0
        with ThreadPoolExecutor() as pool:
            old, new = pool.map(Side.serve, (old_side, new_side))

        def admin(path, **body):
            answer = new.post("admin", f"/v1/admin/orders{path}", body, admin=True)
            assert answer.status_code == 200, answer.text

        def debt():
            return new.get("debtor", "/v1/me/wallet").json()["balances"]["gem"]["debt"]

        for player in ("buyer", "debtor"):
            admin("", player=player, store="steam", order=player, pack="gems")
        assert new.run("debtor", consume=[withdraw(600)]).status_code == 200
        admin("/steam/debtor/refund", reason="chargeback")

        for store in ("steam", "pc"):
            for order in ("buyer", "debtor"):
                redeem = {"action": "store.redeem", "store": store, "order": order}
                again = old.run("buyer", consume=[redeem], acquire=[deposit(1000)])
                assert again.json()["code"] == "order_already_redeemed"
        assert old.buy("buyer", "pull_1").status_code == 200
        assert old.get("buyer", "/v1/me/history").status_code == 200
        assert old.gems("buyer") == 700

        assert old.run("debtor", acquire=[deposit(1000)], key="k").status_code == 503
        assert debt() == 600
        assert new.run("debtor", acquire=[deposit(1000)], key="k").status_code == 200
        assert (debt(), old.gems("debtor")) == (0, 400)
        audit = new_side.command("audit")
        assert audit.returncode == 0, audit.stdout


def test_a_rollback_makes_no_currency_last_and_sells_no_stock(release, emulator, tmp_path):
    """The released worker gets two charges to refund, of which it may refund only the plain one."""
    name, lasting = fresh("test"), {"expires_after_days": 30}
    stock = {"action": "limit.count", "counter": "crown", "max": 1, "everyone": True}
    with (
        Proxy(emulator.url) as proxy,
        Side(emulator.url, None, release.variables, name=name) as old_side,
        Side(emulator.url, proxy, {}, name=name) as new_side,
    ):
        assert old_side.command("provision").returncode == 0
        old, new = old_side.serve(), new_side.serve(endpoint=proxy.url, fuse=False)
        for player in ("holder", "refunded"):
            new.run(player, acquire=[deposit(100) | lasting])
        sent = {"action": "inbox.send", "rewards": [{"currency": "gem", "amount": 5, **lasting}]}
        new.run("gifted", acquire=[sent])
        [entry] = new.get("gifted", "/v1/me/inbox").json()["entries"]
        new.top_up("control", 100)
        unfinished = {
            "refunded": (1, {"consume": [withdraw(100), use("potion")]}),
            "given": (0, {"acquire": [deposit(100) | lasting]}),
            "buyer": (0, {"consume": [stock], "acquire": [deposit(100)]}),
            "control": (1, {"consume": [withdraw(100), use("potion")]}),
        }
        for player, (commits, steps) in unfinished.items():
            with new_side.cut_off(after_commits=commits):
                assert new.run(player, **steps, key="k").status_code in (202, 503)

        worker = old_side.worker()
        worker.wait_until(lambda: new.gems("control") == 100)
        assert old.run("holder", consume=[withdraw(1)]).status_code == 503
        assert old.post("gifted", f"/v1/me/inbox/{entry['id']}/claim").status_code == 503
        assert [new.gems(player) for player in ("refunded", "given", "buyer")] == [0, 0, 0]

        for player, (_, steps) in unfinished.items():
            new.run(player, **steps, key="k")
        for player in ("holder", "refunded", "given"):
            [batch] = new.get(player, "/v1/me/wallet/expiring").json()["entries"]
            assert batch["amount"] == new.gems(player) == 100
        assert new.gems("buyer") == 100
