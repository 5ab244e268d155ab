"""The console in Chromium, against one `twinstep serve` with no worker."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import chromium, needs_chromium
from tests.browser.desk import WIDE, Desk
from tests.support.rig import deposit, grant
from tests.support.stack import Stack, bearer, fresh
from twinstep.catalog.loading import BUNDLED_CATALOG
from twinstep.local.emulator import pointed_at
from twinstep.local.processes import answers

pytestmark = needs_chromium

MARKUP = "<img src=x onerror=alert(1)><b>&amp;</b>"
TOKYO = ZoneInfo("Asia/Tokyo")


@pytest.fixture(scope="module")
def stack(emulator, tmp_path_factory):
    catalog = tmp_path_factory.mktemp("console") / "catalog.yaml"
    catalog.write_text(BUNDLED_CATALOG.read_text().replace("Raid Token}", f'"{MARKUP}"}}'))
    settings = {"catalog": catalog, "console": True, "support_gift_cap": "gem=500, potion=5"}
    with pointed_at(emulator.url), Stack(emulator.url, **settings) as running:
        yield running


@pytest.fixture(scope="module")
def server(stack):
    return stack.serve()


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def desk(browser, server):
    # Far from the game's time zone, so that the browser's own cannot pass for it.
    with browser.new_context(viewport=WIDE, timezone_id="America/Los_Angeles") as context:
        page, errors, requested = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("request", lambda sent: requested.append(sent.url))
        yield Desk(page, server.url)
    assert [each for each in errors if "Failed to load resource" not in str(each)] == []
    ours = re.compile(rf"data:|{server.url}(/prod)?/(console|v1/admin/)")
    assert [url for url in requested if not ours.match(url)] == []


def order_for(server, player):
    body = {"player": player, "store": "steam", "order": fresh("480/#?"), "pack": "gems_3000"}
    assert server.post("game-server", "/v1/admin/orders", body, admin=True).status_code == 200
    return body["order"]


def stuck_for(server, player):
    accepted = server.buy(player, "pull_1", headers={"Prefer": "respond-async"})
    assert accepted.status_code == 202
    return accepted.json()["id"]


def gifts_of(server, player):
    inbox = server.get(player, "/v1/me/inbox").json()["entries"]
    return [entry["rewards"] for entry in inbox if entry["gift"]]


def staff_log(server, **wanted):
    entries = server.get("ann", "/v1/admin/log?limit=500", admin=True).json()["entries"]
    return [entry for entry in entries if wanted.items() <= entry.items()]


def test_signing_in_takes_a_staff_token_and_keeps_it_for_the_tab(desk):
    page = desk.page
    page.goto(f"{desk.url}/console/")
    expect(desk.title).to_have_text("Sign in")
    expect(desk.button("Continue as admin")).to_have_count(0)
    desk.look("sign-in")
    for pasted, complaint in [
        ("トークン", "not a token"),
        ("a.b.c", "not valid"),
        (bearer("p1")["Authorization"], "no staff role"),
    ]:
        desk.paste(pasted)
        expect(page.get_by_role("alert")).to_contain_text(complaint)

    desk.paste(f' "Authorization: {bearer("ann", role="read")["Authorization"]}" ')
    expect(page.locator("#who")).to_have_text("ann read")
    page.reload()
    expect(page.locator("#who")).to_have_text("ann read")

    assert page.context.storage_state() == {"cookies": [], "origins": []}
    desk.button("Sign out").click()
    page.reload()
    expect(desk.title).to_have_text("Sign in")


def test_a_players_page_shows_what_expires_and_their_limits(desk, server):
    player, date = fresh(), {"expires_at": "2099-04-01 15:00"}
    reward = {"currency": "gem", "amount": 5, "expires_after_days": 7}
    sent = {"action": "inbox.send", "rewards": [reward]}
    server.run(player, acquire=[deposit(300) | date, sent])
    desk.sign_in("read")

    desk.open_player(player)

    shown = desk.rows("Currency that expires").locator("td")
    expect(shown).to_have_text(["Gem", "300", "2099-04-01 15:00:00"])
    expect(desk.card("Inbox")).to_contain_text("Gem × 5 for 7 days")
    expect(desk.card("Timeline")).to_contain_text("+300 Gem until 2099-04-01 15:00:00")
    expect(desk.rows("Limits and stock").first).to_contain_text("0 of ")
    desk.look("expiring")


def test_one_box_finds_a_player_a_transaction_and_an_order(desk, server):
    player = fresh()
    order = order_for(server, player)
    bought = server.buy(player).json()
    server.buy(player, "raid_tokens")
    drawn = server.get(player, "/v1/me/draws").json()["entries"][0]
    desk.sign_in("support")

    desk.open_player(player)
    expect(desk.rows("Wallet").first.locator("td")).to_have_text(["Gem", "500", "0", "500", "0"])
    expect(desk.rows("Paid lots").locator("td")).to_have_text(["Gem", "500", "1 JPY"])
    expect(desk.card("Inventory")).to_contain_text(MARKUP)
    expect(desk.card("Pity")).to_contain_text(re.compile("Standard Summon.*certain within"))
    expect(desk.rows("Orders")).to_contain_text(re.compile("3,000 Gems.*3,000 JPY.*credited"))
    expect(desk.rows("Timeline").first).to_contain_text("Weekly Raid Tokens")
    pull = desk.rows("Timeline").nth(1)
    expect(pull).to_contain_text(re.compile("Summon ×10.*Standard Summon.*−3,000 Gem"))
    expect(pull.get_by_role("listitem")).to_have_count(10)
    at = datetime.fromisoformat(drawn["at"]).astimezone(TOKYO)
    expect(pull.locator("time")).to_have_text(f"{at:%F %T}")
    desk.look("player")

    desk.search(f" {bought['id'].upper()} ")
    expect(desk.card("Summary")).to_contain_text(re.compile(f"completed.*{player}.*Summon ×10"))
    desk.look("transaction")
    desk.search(order)
    expect(desk.card("Summary")).to_contain_text(re.compile(f"credited.*{player}"))
    desk.search("nobody")
    expect(desk.card("Nothing found")).to_be_visible()
    server.top_up(order, 1)
    desk.search(order)
    expect(desk.rows("Several things have this id")).to_have_count(2)


@pytest.mark.parametrize("player", [f"{MARKUP} /?#%41+&\u202e店{'W' * 150}", ".."], ids=len)
def test_everyones_text_stays_text(desk, server, player):
    server.run(player, acquire=[grant("raid_token")])
    desk.sign_in(actor=MARKUP)
    desk.open_player(player)

    desk.button("Send a gift").click()
    desk.fill_gift(2, MARKUP, "raid_token")
    desk.review(MARKUP)
    desk.look("hostile-review")
    desk.confirm("Send gift")
    desk.close()

    assert gifts_of(server, player) == [[{"item": "raid_token", "count": 2}]]
    expect(desk.rows("Inbox")).to_contain_text(f"{MARKUP} × 2{MARKUP}")
    expect(desk.rows("Timeline").first).to_contain_text(f"By {MARKUP}: {MARKUP}")
    expect(desk.page.locator("main img, b")).to_have_count(0)
    desk.look("hostile-player")
    desk.go("Staff log")
    expect(desk.rows("Acts of staff").first).to_contain_text(player)
    expect(desk.page.locator("main img, b")).to_have_count(0)
    desk.look("hostile-log")


def test_a_gift_by_keyboard_needs_a_reason_and_keeps_to_the_cap(desk, server):
    player, keys = fresh(), desk.page.keyboard
    server.top_up(player, 1)
    desk.sign_in("support")
    desk.open_player(player)

    for key in ("Tab", "Enter", "ArrowDown", "Tab", *"501", "Enter"):
        keys.press(key)
    expect(desk.dialog.locator("option")).to_have_text(["Choose…", "Gem (gem)", "Potion (potion)"])
    expect(desk.dialog.get_by_label("Amount")).to_be_focused()
    for key in ("Backspace", "0", "Enter", "Space", "Enter"):
        keys.press(key)
    expect(desk.dialog.get_by_label("Reason")).to_be_focused()
    desk.look("gift")
    for key in ("7", "Enter", "Enter"):
        keys.press(key)
    expect(desk.dialog).to_contain_text("Gem × 500")
    assert gifts_of(server, player) == []
    keys.press("Tab")
    keys.press("Enter")
    expect(desk.dialog).to_contain_text("Done")
    keys.press("Escape")

    expect(desk.rows("Inbox")).to_contain_text("Gem × 500")
    expect(desk.title).to_be_focused()
    [logged] = staff_log(server, player=player, act="gift")
    assert (logged["actor"], logged["reason"]) == ("support-1", "7")


def test_a_gift_whose_answer_is_lost_is_unknown_and_is_sent_once(desk, server):
    player, page = fresh(), desk.page
    server.top_up(player, 1)
    desk.sign_in()
    desk.open_player(player)

    def send_gift(outcome):
        desk.button("Send a gift").click()
        desk.fill_gift(300)
        desk.review()
        desk.confirm("Send gift", outcome)

    page.route("**/admin/transactions", lambda route: (route.fetch(), route.abort()), times=1)
    send_gift("Outcome unknown")
    desk.look("unknown")
    for status in (503, 429):
        problem = {"status": status, "json": {"code": "busy", "detail": "Not now."}}
        page.route("**/admin/transactions", lambda r, _, p=problem: r.fulfill(**p), times=1)
        desk.confirm("Try again", "Outcome unknown")
    page.reload()
    expect(page.locator("#unsettled")).to_contain_text(f"Outcome unknown: Send a gift to {player}")
    send_gift("Done")
    desk.close()

    expect(page.locator("#unsettled")).to_be_empty()
    assert len(gifts_of(server, player)) == 1
    send_gift("Done")
    assert len(gifts_of(server, player)) == 2


def test_it_carries_on_when_the_server_is_stopped_and_restarted(desk, stack, server):
    player = fresh()
    server.top_up(player, 1)
    desk.sign_in()
    desk.open_player(player)
    desk.button("Send a gift").click()
    desk.fill_gift(300)
    desk.review()

    server.child.kill()
    try:
        desk.confirm("Send gift", "Outcome unknown")
        desk.close()
        expect(desk.page.locator("main")).to_contain_text("The server cannot be reached.")
        expect(desk.page.locator("#unsettled")).to_contain_text("Outcome unknown")
        desk.look("stopped")
    finally:
        server.child = stack.start("serve", "--port", str(server.port))
        server.child.wait_until(lambda: answers(server.port, "/healthz"))
    desk.button("Try again", desk.page.locator("main")).click()
    expect(desk.card("Inbox")).to_contain_text("Nothing waits")
    desk.button("Try again", desk.page.locator("#unsettled")).dblclick()
    expect(desk.dialog).to_contain_text("Done")
    desk.close()

    expect(desk.rows("Inbox")).to_have_count(1)
    assert len(gifts_of(server, player)) == 1


def test_a_refund_leaves_debt(desk, server):
    player = fresh()
    order = order_for(server, player)
    server.buy(player)
    desk.sign_in()
    desk.open_player(player)

    desk.button("Refund").dblclick()
    desk.review("Chargeback")
    desk.look("refund")
    desk.confirm("Refund order")
    desk.close()

    expect(desk.rows("Wallet").first.locator("td")).to_have_text(["Gem", "0", "0", "0", "2,400"])
    expect(desk.rows("Timeline").first).to_contain_text(re.compile("Chargeback.*2,400 Gem of debt"))
    expect(desk.button("Refund")).to_have_count(0)
    desk.page.get_by_role("link", name=order).click()
    expect(desk.card("Summary")).to_contain_text(re.compile("refunded.*Became debtGem × 2,400"))
    desk.look("order")
    assert len(staff_log(server, player=player, act="refund")) == 1


def test_each_role_is_offered_only_what_it_may_do(desk, stack, server):
    player = fresh()
    order_for(server, player)
    stuck = stuck_for(server, player)
    body = {"rewards": [{"item": "potion"}], "expires_at": "2100-01-01T00:00:00"}
    sent = server.post("ann", "/v1/admin/broadcasts", body, admin=True).json()
    sqs, dead = dead_letter_queue(stack)
    sqs.send_message(QueueUrl=dead, MessageBody="{}")
    offered = {}

    for role in ("read", "support", "admin"):
        desk.sign_in(role)
        desk.open_player(player)
        offered[role] = {*desk.page.locator("main button").all_inner_texts()}
        for tab in ("Broadcasts", "Needs attention"):
            desk.go(tab)
            if tab == "Needs attention":
                desk.page.get_by_label("Pending for").select_option("0 seconds")
                desk.loaded()
            offered[role] |= {*desk.page.locator("main button").all_inner_texts()}
        desk.button("Sign out").click()

    sqs.purge_queue(QueueUrl=dead)
    server.post("ann", f"/v1/admin/broadcasts/{sent['id']}/withdraw", admin=True)
    server.post("ann", f"/v1/admin/transactions/{stuck}/cancel", admin=True)
    assert offered["read"] == set()
    assert offered["support"] == {"Send a gift", "Retry", "Cancel"}
    more = {"Refund", "Send a broadcast", "Withdraw", "Redrive"}
    assert offered["admin"] == offered["support"] | more


def dead_letter_queue(stack):
    sqs = stack.aws("sqs")
    return sqs, sqs.get_queue_url(QueueName=f"{stack.name}-steps-dead")["QueueUrl"]


def test_a_broadcast_is_sent_in_the_games_time_and_withdrawn(desk, server):
    desk.sign_in()
    desk.go("Broadcasts")

    desk.button("Send a broadcast").click()
    desk.fill_gift(300, "Sorry for the outage!")
    desk.button("Add another reward").click()
    desk.dialog.get_by_label("Reward", exact=True).last.select_option("potion")
    desk.dialog.get_by_label("Amount").last.fill("3")
    desk.dialog.get_by_label("Expires").fill("2099-04-08T05:00")
    desk.look("broadcast-form")
    desk.review()
    desk.confirm("Send to everyone")
    desk.close()

    [entry] = server.get(fresh(), "/v1/me/inbox").json()["entries"]
    assert entry["rewards"] == [{"currency": "gem", "amount": 300}, {"item": "potion", "count": 3}]
    assert entry["expires_at"] == "2099-04-07T20:00:00Z"
    expect(desk.page.locator("tbody tr").first).to_contain_text("2099-04-08 05:00:00live")
    desk.look("broadcasts")
    desk.button("Withdraw").click()
    desk.review()
    desk.confirm("Withdraw")
    desk.close()
    expect(desk.page.locator("tbody tr").first).to_contain_text("withdrawn")
    assert gifts_of(server, fresh()) == []


def test_a_code_is_looked_up_and_withdrawn(desk, stack, server):
    player, text = fresh(), f"{MARKUP}-1"
    server.top_up(player, 300)
    assert stack.command("codes", "create", "pull_1", "--code", text, "--max-uses", "5").stdout
    assert server.post(player, "/v1/codes/redeem", {"code": text}).status_code == 200
    desk.sign_in()
    desk.open_player(player)
    expect(desk.rows("Codes")).to_contain_text("Summon")
    desk.go("Codes")
    card = desk.card("Look up a code")
    for typed, shown in [("nothing", "no such code"), (text.upper(), "1 of 5")]:
        card.get_by_label("Code").fill(typed)
        desk.button("Look up").click()
        expect(card).to_contain_text(shown)
    desk.look("codes")

    desk.button("Withdraw").click()
    desk.review()
    desk.confirm("Withdraw")
    desk.close()

    expect(card.locator(".badge")).to_have_text("withdrawn")
    assert (
        server.post(fresh(), "/v1/codes/redeem", {"code": text}).json()["code"] == "code_withdrawn"
    )


def test_stuck_transactions_and_dead_letters_page_and_are_put_right(desk, stack, server):
    player = fresh()
    server.top_up(player, 300)
    stuck = [stuck_for(server, player) for _ in range(27)]
    sqs, dead = dead_letter_queue(stack)
    for _ in range(27):
        sqs.send_message(QueueUrl=dead, MessageBody=MARKUP)
    desk.sign_in()
    desk.go("Needs attention")
    expect(desk.card("Stuck transactions")).to_contain_text("Nothing is stuck")
    desk.page.get_by_label("Pending for").select_option("0 seconds")

    for title in ("Stuck transactions", "Dead letters"):
        assert desk.to_the_end(title) == 2
        expect(desk.rows(title)).to_have_count(27)
    desk.rows("Dead letters").first.locator("summary").click()
    expect(desk.rows("Dead letters").first).to_contain_text(MARKUP)
    desk.look("attention")
    for button, verb, outcome in [
        ("Cancel", "Cancel and refund", "Done"),
        ("Retry", "Retry", "Accepted"),
        ("Redrive", "Redrive", "Done"),
    ]:
        desk.button(button).first.click()
        desk.review("Outage")
        desk.confirm(verb, outcome)
        desk.close()
        desk.loaded()

    expect(desk.card("Dead letters")).to_contain_text("No message was given up on")
    assert server.final(player, stuck[0])["code"] == "cancelled"
    acts = [(each["act"], each["transaction"]) for each in staff_log(server, reason="Outage")]
    assert acts == [("redrive", None), ("retry", stuck[1]), ("cancel", stuck[0])]


def test_a_refusal_is_told_as_one(desk, server):
    player = fresh()
    order_for(server, player)
    desk.sign_in()
    desk.open_player(player)
    desk.button("Send a gift").click()
    desk.fill_gift(1)
    desk.review()
    body = {"player": player, "acquire": [grant("retired")]}
    desk.page.route("**/admin/transactions", lambda route: route.continue_(post_data=body))

    desk.confirm("Send gift", "Not done")

    expect(desk.dialog).to_contain_text("retired")
    desk.button("Back").click()
    expect(desk.dialog.get_by_label("Amount")).to_have_value("1")
    desk.close()
    expect(desk.page.locator("#unsettled")).to_be_empty()


def test_the_timeline_and_the_staff_log_page_to_their_ends(desk, server):
    player = fresh()
    for amount in range(1, 31):
        server.run(player, acquire=[deposit(amount)])
    desk.sign_in("read")
    desk.open_player(player)

    desk.page.route("**/history?*", lambda route: route.abort(), times=1)
    desk.button("Show more").click()
    desk.button("Try again").click()
    expect(desk.rows("Timeline").nth(25)).to_be_focused()
    expect(desk.card("Timeline").locator(".delta")).to_have_text(
        [f"+{amount}" for amount in range(30, 0, -1)]
    )
    desk.go("Staff log")
    assert desk.to_the_end("Acts of staff") > 1
    expect(desk.rows("Acts of staff")).to_have_count(len(staff_log(server)))

    an_hour_ago = f"{(datetime.now(UTC) - timedelta(hours=1)).astimezone(TOKYO):%FT%R}"
    desk.page.get_by_label("Before").fill(an_hour_ago)
    desk.button("Filter").click()
    expect(desk.card("Acts of staff")).to_contain_text("Nothing is logged")


def test_the_catalogues_history_has_its_diffs(desk, stack, tmp_path):
    first, second = stack.settings["catalog"], tmp_path / "second.yaml"
    changed = first.read_text().replace("amount: 300}", "amount: 250}")
    second.write_text(changed.replace("squire", "page"))
    for file, flags in [(first, []), (second, ["--force", "--reason", MARKUP])]:
        published = stack.command("catalog", "publish", str(file), *flags)
        assert published.returncode == 0, published.stderr
    desk.sign_in("read")

    desk.go("Catalogue")
    expect(desk.rows("History")).to_contain_text([MARKUP, "replaced"])
    desk.look("catalogue")
    desk.page.get_by_role("link", name="No. 2").click()

    expect(desk.rows("Changes").filter(has_text="pull_1")).to_contain_text("300 gem250 gem")
    expect(desk.rows("Changes").filter(has_text="item squire")).to_contain_text("loss")
    desk.look("diff")


def test_it_stays_under_a_prefix(desk, server):
    def gateway(route):
        if "/prod/" not in route.request.url:
            return route.abort()
        return route.fulfill(response=route.fetch(url=route.request.url.replace("/prod", "", 1)))

    desk.page.route("**/*", gateway)
    desk.url += "/prod"
    player = fresh()
    server.top_up(player, 1234)
    desk.sign_in("read")

    desk.open_player(player)

    expect(desk.card("Wallet")).to_contain_text("1,234")
