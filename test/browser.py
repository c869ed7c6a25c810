"""Headless Chromium. Use `with open_page(path_or_url) as page:`, which gives a Playwright page."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

_QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_LOCAL = ("file:", "data:", "blob:", "http://127.0.0.1:")


@contextmanager
def open_page(address, width=1200, height=900, has_touch=False):
    """Fails the test if the page throws, opens a dialog or asks for anything off this computer."""
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    faults = []

    def on_request(request):
        if not request.url.startswith(_LOCAL):
            faults.append(f"asked for {request.url}")

    def on_dialog(dialog):
        faults.append(f"opened a dialog: {dialog.type} {dialog.message}")
        dialog.accept()

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=_QUIET_FLAGS)
        page = browser.new_page(viewport={"width": width, "height": height}, has_touch=has_touch)
        page.set_default_timeout(120_000)
        page.on("request", on_request)
        page.on("dialog", on_dialog)
        page.on("pageerror", lambda error: faults.append(f"threw {error}"))
        page.goto(address.resolve().as_uri() if isinstance(address, Path) else address)
        yield page
        browser.close()
    assert not faults
