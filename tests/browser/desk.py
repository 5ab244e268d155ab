"""The console as a member of staff uses it."""

from playwright.sync_api import expect

from tests.browser.chromium import photograph
from tests.support.stack import bearer

WIDE, NARROW = {"width": 1280, "height": 860}, {"width": 375, "height": 700}


class Desk:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.dialog = page.get_by_role("dialog")
        self.title = page.get_by_role("heading", level=1)

    def paste(self, token):
        self.page.get_by_label("Token").fill(token)
        self.page.keyboard.press("Enter")

    def sign_in(self, role="admin", actor=None):
        self.page.goto(f"{self.url}/console")
        self.paste(bearer(actor or f"{role}-1", role=role)["Authorization"])
        expect(self.title).to_have_text("Find")

    def search(self, typed):
        self.page.get_by_role("searchbox").fill(typed)
        self.page.keyboard.press("Enter")

    def open_player(self, player):
        self.search(player)
        expect(self.title).to_have_text(player)
        self.loaded()

    def go(self, tab):
        self.page.get_by_role("navigation").get_by_role("link", name=tab).click()
        expect(self.title).to_have_text(tab)
        self.loaded()

    def loaded(self):
        expect(self.page.locator(".loading")).to_have_count(0)

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def rows(self, title):
        return self.card(title).locator("tbody tr")

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def to_the_end(self, title):
        """Gives how many pages there were."""
        pages, more = 1, self.button("Show more", self.card(title))
        while self.loaded() or more.count():
            more.click()
            pages += 1
        return pages

    def fill_gift(self, amount, message="", reward="gem"):
        self.dialog.get_by_label("Reward", exact=True).select_option(reward)
        self.dialog.get_by_label("Amount").fill(str(amount))
        self.dialog.get_by_label("Message").fill(message)

    def review(self, reason="Ticket 4821"):
        self.dialog.get_by_label("Reason").fill(reason)
        self.button("Review").click()

    def confirm(self, verb, outcome="Done"):
        self.button(verb, self.dialog).dblclick()
        expect(self.dialog.locator("strong")).to_have_text(outcome)

    def close(self):
        self.button("Close", self.dialog).click()
        expect(self.page.locator("dialog")).to_have_count(0)

    def look(self, name):
        """Nothing may stick out sideways, at either width."""
        self.loaded()
        for label, size in [("narrow", NARROW), ("wide", WIDE)]:
            self.page.set_viewport_size(size)
            photograph(self.page, f"console-{name}-{label}")
            for box in self.page.locator("html, dialog, .card").all():
                assert box.evaluate("(box) => box.scrollWidth <= box.clientWidth"), (name, label)
