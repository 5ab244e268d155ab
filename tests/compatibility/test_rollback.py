"""After a rollback, the released code can neither forgive a debt nor credit an order again."""

from concurrent.futures import ThreadPoolExecutor

from tests.compatibility.fleet import Side
from tests.support.rig import deposit, withdraw
from tests.support.stack import STARTER, fresh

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
