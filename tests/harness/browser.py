"""Chromium, and people who are signed in to it."""

import os
import shutil
from functools import cache

from tests.harness.waiting import unique

PASSWORD = "a password for tests"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def find_chromium():
    names = [os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"]
    names.append("/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright):
    return playwright.chromium.launch(executable_path=find_chromium(), args=OFFLINE)


@cache
def account(server, role):
    """The name of a user with this role, whose password is PASSWORD."""
    name = unique(role)
    server.python(
        "from skills_app.models import User\n"
        f"user = User(username={name!r}, role={role!r}); user.set_password({PASSWORD!r}); user.save()"
    )
    return name


def open_page(browser, server, role="admin", **options):
    """A page whose relative addresses are the server's. `page.errors` collects what the browser complains of."""
    options = {"viewport": {"width": 1440, "height": 900}, "locale": "en-US", **options}
    page = browser.new_context(base_url=server.url, **options).new_page()
    page.set_default_timeout(30_000)
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("console", lambda message: _note(page, message))
    if role:
        page.username = account(server, role)
        page.goto("/sign-in")
        page.fill("[name=username]", page.username)
        page.fill("[name=password]", PASSWORD)
        page.press("[name=password]", "Enter")
        page.wait_for_url(lambda url: "/sign-in" not in url)
    return page


def _note(page, message):
    # Chromium and htmx report every 4xx answer as an error, but a refusal is the server working.
    refusal = "the server responded with a status of 4" in message.text or "Status Error Code 4" in message.text
    if message.type == "error" and (not refusal or "/static/" in message.location["url"]):
        page.errors.append(f"{message.text} ({message.location['url']})")
