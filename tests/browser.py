"""Drives the Chromium that is on PATH, and fails a test whose page logs an error."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

_QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
_QUIET += ["--disable-component-update", "--disable-sync"]
_PATIENCE = 60_000  # milliseconds. It only keeps a broken test from hanging


@contextmanager
def chromium():
    """While this is open, Playwright's event loop counts as running in this thread, and `asyncio.run` fails here."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "the browser tests need Chromium on PATH; on Debian, `apt-get install chromium`"
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox refuses to start as root
    expect.set_options(timeout=_PATIENCE)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_QUIET, chromium_sandbox=not as_root) as browser,
    ):
        yield browser


@contextmanager
def watched(browser, url, refusals=(), **options):
    """A page with cookies of its own. A console error, CSP violation, uncaught exception or alert() fails the test.

    Chromium logs every HTTP error: name the statuses that the test provokes in `refusals`.
    """
    errors = []

    def logged(message):
        if message.type == "error" and not any(f"status of {status}" in message.text for status in refusals):
            errors.append(f"{message.text} ({message.location['url']})")

    options = {"locale": "en-GB", "timezone_id": "UTC", "reduced_motion": "reduce"} | options
    with browser.new_context(base_url=url, **options) as context:
        context.set_default_timeout(_PATIENCE)
        page = context.new_page()
        page.on("console", logged)
        page.on("pageerror", lambda error: errors.append(error.stack or error.message))
        page.on("dialog", lambda dialog: (errors.append(f"alert: {dialog.message}"), dialog.dismiss()))
        try:
            yield page
        finally:
            assert not errors, errors
