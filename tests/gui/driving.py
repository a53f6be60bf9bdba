"""Starting a workbench, and using it as a person would: by the labels on the page."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

LAPTOP = {"width": 1366, "height": 768}
PATIENCE = 90_000  # ms; a first run compiles its kernels
_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def find_browser():
    return os.environ.get("LATENTIA_BROWSER") or next(filter(None, map(shutil.which, _NAMES)), None)


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_browser(), args=_FLAGS)


@contextmanager
def workbench(*arguments, **options):
    """Yield the process of `latentia gui`, whose `link` is the one that it printed."""
    command = [sys.executable, "-m", "latentia", "gui", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            server.link = server.stdout.readline().split()[-1]
            yield server
        finally:
            server.terminate()


class Tab:
    """`faults` collects script errors, alerts, and requests to anywhere but the workbench."""

    def __init__(self, context, link):
        self.page, self.faults = context.new_page(), []
        own = (link, "data:", "blob:")
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("request", lambda r: r.url.startswith(own) or self.faults.append(r.url))
        self.page.on("dialog", self._dialog)
        self.page.goto(link, timeout=PATIENCE)
        self.page.set_default_timeout(PATIENCE)
        self.page.wait_for_function("window.did_handshake")

    def _dialog(self, dialog):
        self.faults.append(dialog.type)
        dialog.dismiss()

    def text(self, text):
        return self.page.get_by_text(text).filter(visible=True).first

    def sees(self, text):
        expect(self.text(text)).to_be_visible()

    def complains(self, text):
        expect(self.page.get_by_role("alert").filter(has_text=text, visible=True)).to_be_visible()

    def field(self, label):
        return self.page.get_by_label(label, exact=True).filter(visible=True).first

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).last.click()

    def answer(self, name):
        """Press a button that closes a dialog."""
        button = self.page.get_by_role("dialog").get_by_role("button", name=name, exact=True)
        (pressed := button.element_handle()).click()
        pressed.wait_for_element_state("hidden")

    def go_to(self, name):
        self.click(name, "tab")
        expect(self.page.get_by_role("tab", name=name)).to_have_attribute("aria-selected", "true")
        expect(self.page.locator(".q-tab-panel")).to_have_count(2)

    def settle(self):
        """Wait until no button rests and no work runs."""
        expect(self.page.locator(".busy, .q-btn .q-spinner")).to_have_count(0)

    @contextmanager
    def unanswered(self):
        """Hold back the server's messages, as on a computer that is slower than its user."""
        self.page.evaluate("window.held = []; socket.onevent = each => held.push(each); null")
        yield
        self.page.evaluate("delete socket.onevent; held.forEach(each => socket.onevent(each))")

    def upload(self, path):
        self.page.locator("[data-role=open] input").set_input_files(path)

    def open(self, path):
        self.upload(path)
        expect(self.page.locator(".bar > .title")).to_contain_text(Path(path).name)

    def menu(self, label):
        labels = self.page.locator(".q-field__label").get_by_text(label, exact=True)
        select = self.page.locator(".q-select").filter(has=labels, visible=True)
        select.locator(".q-select__dropdown-icon").click()
        return self.page.get_by_role("listbox")

    def pick(self, label, *options):
        """Choose from a menu; or, in one of several choices, turn each on or off."""
        several = self.menu(label).get_attribute("aria-multiselectable") == "true"
        for name in options:
            option = self.page.get_by_role("option", name=name, exact=True)
            was = option.get_attribute("aria-selected")
            option.click()
            if several:
                expect(option).not_to_have_attribute("aria-selected", was)
        if several:
            self.page.keyboard.press("Escape")
        expect(self.page.get_by_role("listbox")).to_have_count(0)

    def saved(self, press):
        with self.page.expect_download() as download:
            press()
        return download.value.path()

    def download(self, title):
        self.page.locator(".bar .q-btn-dropdown", has_text="Download").click()
        return self.saved(self.page.locator(".q-menu").get_by_text(title).click)
