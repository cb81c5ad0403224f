"""Chromium, and people who are signed in to it."""

import json
import os
import shutil
from functools import cache

from django.contrib.auth.hashers import PBKDF2PasswordHasher
from playwright.sync_api import expect, sync_playwright

from tests.harness.waiting import unique

PASSWORD = "a password for tests"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SIGN_IN = """
import json
from django.test import Client
from skills_app.models import User
client = Client()
client.force_login(User.objects.get(username={name!r}), "django.contrib.auth.backends.ModelBackend")
print(json.dumps({{name: cookie.value for name, cookie in client.cookies.items()}}))
"""


def find_chromium():
    """The headless shell comes first: it opens a page in less than half the time."""
    names = [os.environ.get("CHROMIUM", ""), "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
    names.append("/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright):
    return playwright.chromium.launch(executable_path=find_chromium(), args=OFFLINE)


class SharedBrowser:
    """Starts when it is first asked for, and again after `close`."""

    def __init__(self):
        self._playwright = self._browser = None

    def get(self):
        if not self._playwright:
            expect.set_options(timeout=20_000)
            self._playwright = sync_playwright().start()
            self._browser = launch(self._playwright)
        return self._browser

    def close(self):
        if self._playwright:
            self._playwright.stop()
            self._playwright = None


@cache
def _password_hash():
    """Hashing takes a third of a second, so all accounts share one hash."""
    hasher = PBKDF2PasswordHasher()
    return hasher.encode(PASSWORD, hasher.salt())


@cache
def account(server, role):
    """The name of a user with this role, whose password is PASSWORD."""
    name = unique(role)
    server.python(
        "from skills_app.models import User\n"
        f"User.objects.create(username={name!r}, role={role!r}, password={_password_hash()!r})"
    )
    return name


def session_cookies(server, name):
    """The cookies of a new session of this user, as {name: value}, without going through the sign-in page."""
    return json.loads(server.python(SIGN_IN.format(name=name)))


def open_page(browser, server, role="admin", **options):
    """A blank page whose relative addresses are the server's. `page.errors` collects what the browser complains of."""
    # Playwright waits for each animation to end before it clicks.
    options = {"viewport": {"width": 1440, "height": 900}, "locale": "en-US", "reduced_motion": "reduce", **options}
    page = browser.new_context(base_url=server.url, **options).new_page()
    page.set_default_timeout(30_000)
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("console", lambda message: _note(page, message))
    if role:
        page.username = account(server, role)
        cookies = session_cookies(server, page.username).items()
        page.context.add_cookies([{"name": name, "value": value, "url": server.url} for name, value in cookies])
    return page


def _note(page, message):
    # Chromium and htmx report every 4xx answer as an error, but a refusal is the server working.
    refusal = "the server responded with a status of 4" in message.text or "Status Error Code 4" in message.text
    # htmx also reports a request that it dropped for a newer one, which depends on how fast the machine is.
    # A request that failed has a message of its own, htmx:sendError.
    dropped = message.text.startswith(("htmx:sendAbort", "htmx:afterRequest"))
    if message.type == "error" and not dropped and (not refusal or "/static/" in message.location["url"]):
        page.errors.append(f"{message.text} ({message.location['url']})")
