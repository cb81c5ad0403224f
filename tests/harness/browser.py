"""Chromium, and people who are signed in to it."""

import json
import os
import secrets
import shutil
from collections import defaultdict
from contextlib import contextmanager
from functools import cache

from playwright.sync_api import Error, expect, sync_playwright

from tests.harness.waiting import unique, wait_until

PASSWORD = "a password for tests"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# These save work, and change nothing that a page can see.
FRUGAL = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--in-process-gpu",
    "--disable-site-isolation-trials",
    # This RenderDocument level lets a page reuse the previous page's frame. Playwright itself sets the first two.
    "--enable-features=CDPScreenshotNewSurface,SkipListAccountsWithoutGaiaCookies,"
    "NetworkServiceInProcess2,RenderDocument:level/subframe",
]
# Reopening the document drops its listeners and ends its polling. That costs far less than going to a blank page.
FORGET_THE_PAGE = "stop(); document.open(); document.close(); sessionStorage.clear(); localStorage.clear()"
COPY_SESSION = "INSERT INTO django_session VALUES (%(session_key)s, %(session_data)s, %(expire_date)s)"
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
    return playwright.chromium.launch(executable_path=find_chromium(), args=OFFLINE + FRUGAL)


class SharedBrowser:
    """Starts when it is first asked for, and again after `close`.

    A new page costs a process and empty caches, so a page that a test gives back is cleaned and lent again.
    """

    def __init__(self):
        self._playwright = self._browser = None
        self._spare_pages = defaultdict(list)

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
            self._spare_pages.clear()

    @contextmanager
    def lend_page(self, server, role, new=False, **options):
        """Like `open_page`. A page that is `new`, or has options, is not shared with any other test."""
        is_shared, spare = not new and not options, self._spare_pages[server]
        page = spare.pop() if is_shared and spare else open_page(self.get(), server, None, **options)
        page.errors = []
        _sign_in(page, server, role)
        yield page
        if is_shared and server.is_serving() and _was_cleaned(page):
            spare.append(page)
        else:
            page.context.close()


def _was_cleaned(page):
    try:
        page.evaluate(FORGET_THE_PAGE)
    except Error:  # It is on its way to another address.
        return False
    for tab in page.context.pages:
        if tab is not page:
            tab.close()
    page.unroute_all()
    page.context.clear_cookies()
    page.mouse.move(0, 0)
    return True


@cache
def account(server, role):
    """The name of a user with this role, whose password is PASSWORD."""
    name = unique(role)
    server.python(
        f"from skills_app.models import User\nUser.objects.create_user({name!r}, role={role!r}, password={PASSWORD!r})"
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
    _sign_in(page, server, role)
    return page


def _sign_in(page, server, role):
    """Each page gets its own copy of one session, which costs far less than signing in."""
    page.username = role and account(server, role)
    if role:
        cookie_name, session = _first_session(server, page.username)
        key = secrets.token_hex(16)
        server.sql(COPY_SESSION, session | {"session_key": key})
        page.context.add_cookies([{"name": cookie_name, "value": key, "url": server.url}])


@cache
def _first_session(server, name):
    [(cookie_name, key)] = session_cookies(server, name).items()
    return cookie_name, server.sql("SELECT * FROM django_session WHERE session_key = %s", [key])[0]


def settle(page):
    """Wait until htmx has nothing under way. `wait_for_function` would first load a large script into the page."""
    wait_until(lambda: page.evaluate("!document.querySelector('.htmx-request, .htmx-settling')"), timeout=30)


def _note(page, message):
    # Chromium and htmx report every 4xx answer as an error, but a refusal is the server working.
    refusal = "the server responded with a status of 4" in message.text or "Status Error Code 4" in message.text
    # htmx also reports a request that it dropped for a newer one, which depends on how fast the machine is.
    # A request that failed has a message of its own, htmx:sendError.
    dropped = message.text.startswith(("htmx:sendAbort", "htmx:afterRequest"))
    if message.type == "error" and not dropped and (not refusal or "/static/" in message.location["url"]):
        page.errors.append(f"{message.text} ({message.location['url']})")
