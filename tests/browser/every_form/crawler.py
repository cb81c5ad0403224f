"""Finds the console's buttons and presses them in Chromium, each from the state in which it was found."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import urlsplit

import httpx2

from tests.browser.console.test_every_page import DOWNLOADS
from tests.browser.every_form.store import facts
from tests.harness.browser import settle
from tests.harness.waiting import wait_until

PAGES_OF_A_KIND = 8
STAY = 204  # leaves the browser on its page
IS_A_NEW_PAGE = "() => !crawler.button && document.readyState === 'complete'"
REFUSAL = re.compile(
    r"""(class="toast (error|warning)"|class="errors"|role="alert"|warn" role="status"|"level": "(error|warning)")"""
    r".{0,300}"
)


@dataclass(frozen=True)
class Place:
    """A page in one state of the store. `steps` are the presses that lead to it, if no address does."""

    address: str
    tables: dict
    cookies: dict
    steps: tuple = ()

    @cached_property
    def facts(self):
        return facts(self.tables)


@dataclass(frozen=True)
class Button:
    name: str  # of the URL that it posts to
    label: str
    path: str
    place: Place = field(compare=False, repr=False)

    def __str__(self):
        return f"{self.name} [{self.label}] on {self.place.address}"


@dataclass
class Send:
    """One request, and how things stood after it."""

    request: object
    answer: httpx2.Response
    tables: dict
    calls_out: int

    @property
    def leads_to(self):
        return self.answer.headers.get("Location") or self.answer.headers.get("HX-Redirect")

    @cached_property
    def facts(self):
        return facts(self.tables)


@dataclass
class Shown:
    """What a person sees after a send: the answer itself, or the page that it leads to."""

    html: str
    cookies: dict
    refusal: str | None


@dataclass
class Press:
    """`edited` is the number of the field that was edited, out of `editable`. A double click may send twice."""

    button: Button
    edited: int
    editable: int
    sends: list


class Crawler:
    def __init__(self, page, relay, store, patterns, answers, downstreams):
        self.page, self.relay, self.store = page, relay, store
        self._patterns, self._answers, self._downstreams = patterns, answers, downstreams
        self.buttons = []
        page.add_init_script(path=Path(__file__).with_name("page.js"))

    def name_of(self, address):
        path = urlsplit(address).path[1:]
        return next((name for name, pattern in self._patterns.items() if re.match(pattern, path)), None)

    def calls_out(self):
        return sum(len(downstream.requests) for downstream in self._downstreams)

    def follow_links(self, *addresses):
        self.page.goto(self.relay.url)
        tables, cookies = self.store.read(), {each["name"]: each["value"] for each in self.page.context.cookies()}
        waiting, kinds = list(addresses), Counter()
        for address in waiting:
            html = self.relay.get(address, cookies).text
            for link in self._read(html, Place(address, tables, cookies)):
                name = self.name_of(link)
                if name and name not in DOWNLOADS and link not in waiting and kinds[name] < PAGES_OF_A_KIND:
                    kinds[name] += 1
                    waiting.append(link)

    def look_at(self, shown, press):
        """Note the buttons that the press has brought up, and say whether any is new."""
        place, first, known = press.button.place, press.sends[0], len(self.buttons)
        if self._leaves_the_console(first):
            return False
        if first.leads_to:
            self._read(shown.html, Place(first.leads_to.removeprefix(self.relay.url), first.tables, shown.cookies))
        else:
            self._read(shown.html, Place(place.address, first.tables, shown.cookies, (*place.steps, press)))
        return len(self.buttons) > known

    def double_click(self, button, edited):
        """Draw the page, fill in the form, and send it. Without `sends`, the browser would not."""
        sends = []

        def send(request):
            sends.append(self.send(request))
            # `follow` fetches the next page, which costs far less than drawing it.
            return httpx2.Response(STAY) if sends[-1].leads_to else sends[-1].answer

        self._draw(button.place)
        return Press(button, edited, self._press(button, edited, send), sends)

    def unsent(self, button, edited):
        """The request of a tab that is left open, to be sent later. None if the browser would not send it."""
        requests = []
        self._draw(button.place)
        self._press(button, edited, lambda request: requests.append(request) or httpx2.Response(STAY))
        return requests[0] if requests else None

    def send(self, request):
        answer = self.relay.send(request)
        return Send(request, answer, self.store.read(), self.calls_out())

    def follow(self, send):
        last = send.answer
        cookies = _cookies_after(last, send.request.raw.cookies)
        if send.leads_to and not self._leaves_the_console(send):
            last = self.relay.get(send.leads_to.removeprefix(self.relay.url), cookies)
        assert last.status_code < 500, f"{send.request.target} led to {last.status_code}"
        told = REFUSAL.search(" ".join(last.text.split()) + send.answer.headers.get("HX-Trigger", ""))
        refusal = told[0] if told else f"HTTP {last.status_code}" if last.is_client_error else None
        return Shown(last.text, _cookies_after(last, cookies), refusal)

    def _leaves_the_console(self, send):
        """As when it leads to a sign-in provider, whose pages are not crawled."""
        return urlsplit(send.leads_to or "").netloc not in ("", urlsplit(self.relay.url).netloc)

    def _read(self, html, place):
        """Note the page's buttons, one of each kind, and return its links."""
        read = self.page.evaluate("(page) => crawler.read(page)", [html, self.relay.url + place.address])
        for path, label in read["buttons"]:
            name = self.name_of(path)
            if not any((each.name, each.label) == (name, label) for each in self.buttons):
                self.buttons.append(Button(name, label, path, place))
        return read["links"]

    def _draw(self, place):
        start = place.steps[0].button.place if place.steps else place
        self.store.restore(start.tables)
        self.page.context.clear_cookies()
        self.page.context.add_cookies(
            [{"name": name, "value": value, "url": self.relay.url} for name, value in start.cookies.items()]
        )
        self.relay.keeps_page_still = False
        self.page.goto(self.relay.url + start.address)
        settle(self.page)
        self.relay.keeps_page_still = True
        # Each step gets the answer that it got before, so that every tab shows the same ids.
        for step in place.steps:
            self.store.restore(step.sends[-1].tables)
            self._press(step.button, step.edited, lambda _, step=step: step.sends[-1].answer)

    def _press(self, button, edited, answer_form):
        page, leaves = self.page, []
        answers = self._answers[""] | self._answers.get(button.name, {})
        wanted = {"path": button.path, "label": button.label, "answers": answers, "edited": edited}
        editable, can_send, asks_first = page.evaluate("(wanted) => crawler.prepare(wanted)", wanted)
        if not can_send:
            return editable

        def answer(request):
            answer = answer_form(request)
            leaves.append("HX-Request" not in request.headers and answer.status_code != STAY)
            return answer

        self.relay.answer_form = answer
        spot = page.evaluate("crawler.aim(crawler.button)")
        if asks_first:
            page.mouse.click(*spot)
            spot = page.evaluate("crawler.aim(document.querySelector('#confirm[open] [value=yes]'))")
        page.mouse.move(*spot)
        with self.relay.holding_forms():
            for count in (1, 2):
                page.mouse.down(click_count=count)
                page.mouse.up(click_count=count)
        wait_until(lambda: leaves, timeout=30, interval=0.01)
        if leaves[-1]:
            page.wait_for_function(IS_A_NEW_PAGE)
        settle(page)
        return editable


def _cookies_after(answer, before):
    cookies = dict(before)
    for header in answer.headers.get_list("Set-Cookie"):
        cookies |= {name: cookie.value for name, cookie in SimpleCookie(header).items()}
    return {name: value for name, value in cookies.items() if value}
