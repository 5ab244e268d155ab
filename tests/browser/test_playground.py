"""The playground in headless Chromium."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import chromium, needs_chromium, photograph
from tests.support.stack import dev_server
from twinstep.catalog.loading import BUNDLED_CATALOG

MARKUP = "<img src=x onerror=alert(1)><b>Gem</b>"
pytestmark = needs_chromium


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    folder = tmp_path_factory.mktemp("playground")
    catalog = Path(shutil.copy(BUNDLED_CATALOG, folder))
    with dev_server(folder, "--catalog", str(catalog)) as server:
        server.catalog = catalog
        yield server


@pytest.fixture
def page(dev, request):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 860})
        errors, requested = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("request", lambda sent: requested.append(sent.url))
        page.goto(dev.url)
        expect(page.locator("#balance-gem")).to_be_visible()
        yield page
    assert errors == []
    assert all(url.startswith(dev.url) for url in requested)


def pull(page, mode, *, abandon=False):
    page.get_by_text(mode, exact=True).click()
    if mode != "Queue":
        page.get_by_label("Abandon the inline run").set_checked(abandon)
    before = page.locator("article").count()
    page.locator("#free-gem").click()
    expect(page.locator("#balance-gem")).to_have_text("3,000")
    page.locator("#buy-pull_10").click()
    expect(page.locator("#prizes li")).to_have_count(10)
    expect(page.locator("#balance-gem")).to_have_text("0")
    expect(page.locator("article")).to_have_count(min(before + 1, 4))
    return page.locator("article").first


def test_a_pull_in_each_mode_and_a_rescue(page):
    expect(pull(page, "Queue")).to_contain_text(re.compile("delivered in.*worker"))
    expect(pull(page, "Fused", abandon=True)).to_contain_text(re.compile("rescued.*abandoned"))

    rescue = pull(page, "Hedged", abandon=True)
    expect(rescue.locator(".inline.committed .what")).to_have_text(["wallet.withdraw"])
    expect(rescue.locator(".late.committed").first).to_contain_text("lottery.draw")
    expect(rescue).to_contain_text("nothing to do")

    calm = pull(page, "Fused")
    ending = "(given up.*push|push.*nothing to do)"
    expect(calm).to_contain_text(re.compile(f"delivered in.*enqueue.*{ending}"))
    expect(page.locator("#pity")).to_contain_text("certain within")
    photograph(page, "wide")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 375, "height": 700})
    photograph(page, "narrow")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_send_that_was_given_up_is_drawn_and_no_late_copy_is_waited_for(page):
    def span(name, end_ms, took_ms, status="completed", **more):
        times = {"end_ms": end_ms, "took_ms": took_ms}
        return {"name": name, "by": "inline", "status": status, **times, **more}

    spans = [
        span("read", 5, 4, "pending"),
        span("committed", 12, 6, applied=["wallet.withdraw"], undone=[]),
        span("given_up", 12.5, 12),
        span("answered", 13, 13),
    ]
    page.route("**/playground/timings/*", lambda route: route.fulfill(json=spans))

    chart = pull(page, "Fused")

    rows = ["enqueue, given up", "read", "wallet.withdraw", "answer: completed"]
    expect(chart.locator(".what")).to_have_text(rows)
    expect(chart).to_contain_text("delivered in 12.0 ms")
    is_over = """async (spans) => {
      const { isOver } = await import(new URL("waterfall.js", document.scripts[0].src));
      return [0, 5000].map((followedMs) => isOver("fused", spans, followedMs));
    }"""
    assert page.evaluate(is_over, spans) == [False, True]


def test_it_works_by_keyboard_and_keeps_the_focus(page):
    page.get_by_label("Player").fill("プレイヤー#2")
    with page.expect_response("**/v1/me/inbox"):
        page.keyboard.press("Enter")

    page.locator("#buy-pull_1").press("Enter")
    expect(page.locator("#outcome")).to_contain_text("insufficient funds")
    expect(page.locator("#buy-pull_1")).to_be_focused()

    page.get_by_role("radio", name="Hedged").press("ArrowRight")
    expect(page.get_by_role("radio", name="Fused")).to_be_checked()

    page.locator("#gift").press("Enter")
    page.get_by_role("button", name="Claim").press("Enter")
    expect(page.locator("#inventory")).to_contain_text("Raid Token 3")


def test_a_saved_catalogue_appears_and_its_text_stays_text(dev, page):
    good = dev.catalog.read_text()

    dev.catalog.write_text(good.replace("name: Gem", f'name: "{MARKUP}"'))
    expect(page.locator("#wallet")).to_contain_text(MARKUP)
    dev.catalog.write_text(good.replace("currency: coin", f'currency: "{MARKUP}"'))
    expect(page.locator("#mistake")).to_contain_text("last good catalogue")

    expect(page.locator("#shop")).to_contain_text(MARKUP)
    expect(page.locator("main img, main b, #mistake *")).to_have_count(0)
    dev.catalog.write_text(good)
    expect(page.locator("#mistake")).to_be_hidden()


def test_a_pack_is_bought_from_the_pretend_store_and_refunded_into_debt(page):
    page.locator("#player").fill("pack-buyer")
    with page.expect_response("**/v1/me/orders"):
        page.get_by_role("button", name="Switch").click()

    page.get_by_role("button", name="Pay ¥3,000").click()
    expect(page.locator("#balance-gem")).to_have_text("3,600")
    page.locator("#buy-pull_1").click()
    expect(page.locator("#balance-gem")).to_have_text("3,300")
    page.locator("#buy-pull_10").click()
    expect(page.locator("#balance-gem")).to_have_text("300")
    page.get_by_role("button", name="Refund").click()

    expect(page.locator("#packs")).to_contain_text("Owes 2,700 Gem")
    expect(page.locator("#balance-gem")).to_have_text("0")
    photograph(page, "packs")


def test_the_console_takes_one_click(page):
    page.get_by_role("link", name="Staff console").click()

    page.get_by_role("button", name="As support").click()

    expect(page.locator("#who")).to_have_text("developer support")
