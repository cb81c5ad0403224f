"""Finds every form that writes, and sends each twice and from a stale page. A new form needs no entry here.

If one is reported as never sent, add the data that makes it appear, or the value that it needs, to `seeding`.
The server has no worker and no demo, so nothing but the form changes the store.
"""

import json
import re
from contextlib import ExitStack

import psycopg
import pytest

from tests.browser.console.test_every_page import PAGE_PATTERNS
from tests.browser.every_form import seeding
from tests.browser.every_form.crawler import Crawler
from tests.browser.every_form.relay import Relay
from tests.browser.every_form.store import STORE, Store
from tests.harness.browser import open_page
from tests.harness.connecting import ScriptedProvider
from tests.harness.downstream import Downstream
from tests.harness.imports.mcp_server import mcp_server
from tests.harness.model import Model
from tests.harness.server import ROOT, Server

pytestmark = pytest.mark.slow

READS_A_POST = """
import inspect
from console.web.urls import urlpatterns
print(*(url.name for url in urlpatterns if hasattr(url, "name") and "POST" in inspect.getsource(url.callback)))
"""
POSTS_TO = re.compile(r"""(?:method="post" action|hx-post|formaction)="\{% url '([\w-]+)'""")
# They are pressed like the rest, and must leave the store alone.
WRITES_NOTHING = {
    "set-language",  # sets a cookie
    "editor-parameters",  # redraws what was typed
}
# (first, second): the second ends the very rollout or key that the first adjusted. It names that one, and no
# adjustment may hold it up.
ENDS_IT = {("skill-rollout", "rollout-end"), ("skill-rollout", "rollout-publish"), ("agent-rotate", "agent-revoke")}
# The chat has no notice for a reply that comes too late. It redraws the call's card with the decision that stands.
SHOWS_INSTEAD = {"playground-say": "Declined"}
# The answer holds sensitive values and is never stored (tests/services/test_approvers.py), so a repeat must be refused.
ANSWER_IS_NOT_KEPT = {"call-reveal"}


@pytest.fixture(scope="module")
def server():
    with Server("--workers", 1, subcommand="web") as running:
        yield running


@pytest.fixture(scope="module")
def crawler(server, browser):
    with ExitStack() as stack:
        downstream, model, upstream, provider, relay = map(
            stack.enter_context, (Downstream(), Model(), mcp_server(), ScriptedProvider(), Relay(server))
        )
        unlinked = seeding.seed(server, downstream, model, upstream)
        page = open_page(browser, server, viewport={"width": 1000, "height": 600})
        stack.callback(page.context.close)
        unlinked += seeding.signing_in(server, page.username)
        seeding.connected_account(server, provider, page.username)
        unlinked += seeding.change_requests(server, page.username)
        store = Store(stack.enter_context(psycopg.connect(server.conninfo, autocommit=True)))
        patterns, answers = json.loads(server.python(PAGE_PATTERNS)), seeding.answers(downstream, page.username)
        crawler = Crawler(page, relay, store, patterns, answers, [downstream, model, provider])
        crawler.follow_links("/", *unlinked)
        yield crawler


@pytest.fixture(scope="module")
def presses(crawler):
    """For each button, a double click that worked and the resend after it, or why none did."""
    found = {}
    for button in crawler.buttons:  # It grows, since an answer may bring up more.
        found[button] = press_until_it_works(crawler, button)
    return found


def press_until_it_works(crawler, button):
    """Try editing each field in turn, and at last none."""
    edited, why = 0, "The browser would not send it."
    while True:
        calls_before = crawler.calls_out()
        press = crawler.double_click(button, edited)
        if press.sends:
            first = press.sends[0]
            resend = crawler.send(first.request)
            shown = crawler.follow(first)
            has_effect = first.calls_out > calls_before or stored(first.tables) != stored(button.place.tables)
            if not shown.refusal and (crawler.look_at(shown, press) | has_effect or button.name in WRITES_NOTHING):
                return press, resend
            why = shown.refusal or "It changed nothing."
        if edited >= press.editable:
            return why
        edited += 1


def stored(tables):
    """Restoring moves the store's own counters on, and nothing else."""
    return tables | {STORE: tables[STORE].facts}


def worked(presses):
    return [outcome for outcome in presses.values() if not isinstance(outcome, str)]


def differing(before, after):
    return sorted(table for table in before if before[table] != after[table])


def test_every_form_is_found_and_sent(server, crawler, presses):
    unsent = [f"{button}: {outcome}" for button, outcome in presses.items() if isinstance(outcome, str)]
    assert not unsent, "\n".join(unsent)
    templates = "".join(path.read_text() for path in (ROOT / "templates").rglob("*.html"))
    take_a_post = {*server.python(READS_A_POST).split(), *POSTS_TO.findall(templates)}
    posted = {crawler.name_of(request.path) for request in crawler.relay.requests if request.method == "POST"}
    assert posted == take_a_post


def test_a_form_sent_twice_takes_effect_once(presses):
    faults = []
    for press, resend in worked(presses):
        first, *repeats = *press.sends, resend
        for repeat in repeats:
            if tables := differing(first.tables, repeat.tables):
                faults.append(f"{press.button}: a repeat changed {tables}")
            if repeat.calls_out != first.calls_out:
                faults.append(f"{press.button}: a repeat reached the downstream")
            if press.button.name in ANSWER_IS_NOT_KEPT:
                if repeat.answer.content or "already sent" not in repeat.answer.headers.get("HX-Trigger", ""):
                    faults.append(f"{press.button}: a repeat was not refused")
            # A repeat still carries the old session, so once that has ended it can only be asked to sign in.
            elif told(repeat) != told(first) and sessions(press.button.place) <= sessions(first):
                faults.append(f"{press.button}: a repeat got another answer")
    assert not faults, "\n".join(faults)


def sessions(moment):
    return {row["session_key"] for row in moment.tables["django_session"]}


def told(send):
    answer = send.answer
    return answer.status_code, answer.content, *map(answer.headers.get, ("Location", "Set-Cookie", "HX-Trigger"))


def test_a_write_ends_in_a_redirect_or_a_swap(presses):
    faults = []
    for press, _ in worked(presses):
        first = press.sends[0]
        if tables := differing(stored(press.button.place.tables), stored(first.tables)):
            if press.button.name in WRITES_NOTHING:
                faults.append(f"{press.button}: changed {tables}")
            if not first.answer.is_redirect and "HX-Request" not in first.request.headers:
                faults.append(f"{press.button}: reloading its answer would send it again")
    assert not faults, "\n".join(faults)


def test_a_stale_page_undoes_nothing(crawler, presses):
    """Each form is sent after itself from another tab, and after each neighbour that writes to the same row."""
    working = [press for press, _ in worked(presses) if press.button.name not in WRITES_NOTHING]
    faults = []
    for press in working:
        own, place = press.sends[0], press.button.place
        pairs = [("itself", own, own)]
        if other := with_another_edit(crawler, press):
            pairs += [("itself with one edit", own, other), ("itself with another edit", other, own)]
        for rival in working:
            if rival is press or rival.button.place is not place or (rival.button.name, press.button.name) in ENDS_IT:
                continue
            if rows(place, own) & rows(place, rival.sends[0]):
                pairs.append((rival.button, rival.sends[0], own))
        for what, first, second in pairs:
            if fault := send_from_two_tabs(crawler, place, first, second):
                faults.append(f"{press.button}, sent after {what}: {fault}")
    assert not faults, "\n".join(faults)


def with_another_edit(crawler, press):
    """The same form from a second tab, with a later field edited, or else as it was drawn."""
    for edited in range(press.edited + 1, press.editable + 1):
        if request := crawler.unsent(press.button, edited):
            alone = crawler.send(request)
            if not crawler.follow(alone).refusal:
                return alone
    return None


def changes(place, send):
    return place.facts ^ send.facts


def rows(place, send):
    return {fact[:2] for fact in changes(place, send)}


def send_from_two_tabs(crawler, place, first, second):
    """`first` and `second` were each sent alone from the same state. Now one comes after the other."""
    crawler.store.restore(first.tables)
    late = crawler.send(second.request)
    if undone := changes(place, first) & (first.facts ^ late.facts):
        return f"it undid {sorted(undone)[:3]}"
    shown, instead = crawler.follow(late), SHOWS_INSTEAD.get(crawler.name_of(second.request.path))
    is_told = shown.refusal or (instead and instead in shown.html)
    if not is_told and late.facts == first.facts and changes(place, second) - changes(place, first):
        return "it was dropped without a word"
    return None
