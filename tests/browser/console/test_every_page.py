"""Follows the demo's links to one page of each kind, and checks what every page owes its reader."""

import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.base import AXE_SCRIPT

from tests.harness.browser import account, session_cookies, settle
from tests.harness.clients import expect
from tests.harness.server import ROOT, Server
from tests.harness.signing_in import plain_client
from tests.harness.waiting import wait_until

PAGE_PATTERNS = """
import json
from console.web.urls import urlpatterns
print(json.dumps({url.name: url.pattern.regex.pattern for url in urlpatterns if hasattr(url, "name")}))
"""
DOWNLOADS = {"calls-csv", "export", "folder-changes"}

# Some pages ask a web worker's snapshot, so the client runs beside one.
COUNT_QUERIES = """
import asyncio
from asgiref.sync import sync_to_async
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from agents_app import pipeline
from skills_app.models import User
def count():
    client = Client(headers={{"host": "localhost"}})
    client.force_login(User.objects.filter(role="admin").first(), "django.contrib.auth.backends.ModelBackend")
    for name, address in {addresses!r}.items():
        with CaptureQueriesContext(connection) as queries:
            assert client.get(address).status_code == 200, address
        print(name, len(queries))
async def beside_a_worker():
    async with pipeline.running():
        await sync_to_async(count)()
asyncio.run(beside_a_worker())
"""
# What only a form or a script leads to.
ASKED_FOR = {
    "ranking": "/routing?message=order",
    "why": "/skills/order_query/why?message=order",
    "one-skill": "/playground/skill?skill=order_query",
    "by-health": "/skills?sort=health",
}
FRAGMENTS = {"go-to": "/go-to?q=e", "statistics": "/skills/order_query/statistics"}
AXE = f"{AXE_SCRIPT};\n" + Path(__file__).with_name("accessibility.js").read_text()
UNFOLD = "[...document.querySelectorAll('main details:not(.menu)')].slice(0, 12).forEach((fold) => fold.open = true)"


@pytest.fixture(scope="module")
def server():
    with Server("--demo", "--workers", 1) as demo:
        wait_until(lambda: expect(demo.api.get("/calls", params={"status": "awaiting_confirmation"}))["results"])
        yield demo


@pytest.fixture(scope="module")
def pages(server):
    """An address for each URL name that links lead to."""
    patterns = json.loads(server.python(PAGE_PATTERNS))
    found = {"skill": "/skills/order_query", "overview": "/"}
    waiting = list(found.values())
    with plain_client(server, cookies=session_cookies(server, account(server, "admin"))) as client:
        while waiting:
            for link in re.findall(r'<a [^>]*href="(/[^"]*)"', client.get(waiting.pop(0), follow_redirects=True).text):
                path = urlsplit(link).path[1:]
                name = next((name for name, pattern in patterns.items() if re.match(pattern, path)), None)
                if name and name not in found and name not in DOWNLOADS:
                    found[name] = link.replace("&amp;", "&")
                    waiting.append(found[name])
    assert {"skill-edit", "skill-rollout", "call", "agent-settings", "connection", "people"} <= found.keys()
    return found | ASKED_FOR


def reports(api, page):
    """An evaluation's report and an import's preview, each as long as the store is large."""
    started = expect(api.post("/skills/order_query/evaluations", json={"version": 1, "connection": ""}), 202)
    wait_until(lambda: expect(api.get(f"/evaluations/{started['id']}"))["verdict"], timeout=120)
    stored = [skill["name"] for skill in expect(api.get("/skills"))["results"]]
    tools = [{"name": name + suffix, "description": "Reworded."} for name in stored for suffix in ("", "_new")]
    file = {"name": "tools.json", "mimeType": "application/json", "buffer": json.dumps([*tools, {}]).encode()}
    page.goto("/imports")
    page.set_input_files("#id_file", file)
    page.locator("#upload .primary").click()
    page.wait_for_url("**/imports/*")
    return {"evaluation": f"/evaluations/{started['id']}", "import": urlsplit(page.url).path}


def serious_findings(page, within=None):
    settle(page)
    found = page.evaluate("(within) => seriousViolations(within)", within)
    faults = [f"{page.url} {finding['id']}: {node['html'][:120]}" for finding in found for node in finding["nodes"][:2]]
    too_wide = page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]
    return faults + [f"{page.url} scrolls sideways"] * too_wide


@pytest.fixture(params=[("en-US", "light", 1440), ("zh-CN", "dark", 390)], ids=["desk", "phone"])
def reader(sign_in, request):
    locale, color_scheme, width = request.param
    page = sign_in("admin", locale=locale, color_scheme=color_scheme, viewport={"width": width, "height": 900})
    page.add_init_script(AXE)  # This way it is compiled once, and not on each page.
    return page


def test_one_faint_row_among_many_is_found(reader):
    reader.goto("/sign-in")
    rows = "<p>Easy to read</p>" * 5 + "<p id=faint>Hard to read</p>"
    reader.evaluate("(rows) => document.querySelector('form').insertAdjacentHTML('beforeend', rows)", rows)
    reader.evaluate("document.querySelector('#faint').style.opacity = 0.2")
    [finding] = serious_findings(reader)
    assert 'color-contrast: <p id="faint"' in finding


def test_every_page_is_accessible_and_fits_the_screen(server, reader, pages):
    faults = []
    for address in [*(pages | reports(server.api, reader)).values(), "/sign-in", "/nowhere"]:
        assert reader.goto(address).status == (404 if address == "/nowhere" else 200), address
        settle(reader)
        reader.evaluate(UNFOLD)
        faults += serious_findings(reader)
    assert not faults, "\n".join(faults)


def test_every_dialog_is_accessible_and_fits_the_screen(reader, pages):
    openers = {
        "new-agent": ("/agents", "[data-open=new-agent]"),
        "rotate": (pages["agent"], "[data-open=rotate]"),
        "confirm": (pages["agent"], "[name=key]"),
        "add-person": ("/people", "[data-open=add-person]"),
        "new-token": ("/tokens", "[data-open=new-token]"),
        "new-team": ("/teams", "[data-open=new-team]"),
        "add-member": ("/teams/default", "[data-open=add-member]"),
        "bulk-access": ("/skills", "[name=skill]", "[data-open=bulk-access]"),
        "bulk-group": ("/skills", "[name=skill]", "[data-open=bulk-group]"),
        "jump": ("/skills", *["[data-sidebar]"] * (reader.viewport_size["width"] < 860), "[data-open=jump]"),
    }
    templates = "".join(path.read_text() for path in (ROOT / "templates").rglob("*.html"))
    assert set(re.findall(r'<dialog id="([^"]+)"', templates)) == openers.keys()
    faults = []
    for name, (address, *clicks) in openers.items():
        reader.goto(address)
        for selector in clicks:
            reader.locator(selector).first.click()
        reader.wait_for_selector("#jump a" if name == "jump" else f"#{name}")
        faults += serious_findings(reader, f"#{name}")
        assert reader.locator(f"#{name}").evaluate("(box) => box.scrollWidth <= box.clientWidth"), name
    assert not faults, "\n".join(faults)


def test_the_menu_of_a_tables_last_row_is_in_sight(reader):
    reader.goto("/people")
    reader.locator("tbody .menu > summary").last.click()
    covered = """(items) => items.filter((item) => {
        const { x, y, height } = item.getBoundingClientRect();
        return !item.contains(document.elementFromPoint(x + 2, y + height / 2));
    }).map((item) => item.textContent)"""
    assert reader.locator("tbody .menu[open] button").evaluate_all(covered) == []
    assert not serious_findings(reader, "tbody .menu[open]")


def add_rows(api, count):
    for _ in range(count):
        with api.make_agent() as agent:
            connection = api.make_connection("https://erp.example.com")
            name = api.make_skill(description="Finds an order.", allowlist=["*"], group=connection, kind="action")
            expect(api.post(f"/skills/{name}/versions", json={"description": "Another wording."}), 201)
            expect(api.put(f"/skills/{name}/rollout", json={"version": 2, "percent": 50}))
            expect(api.post("/skills/order_query/versions", json={"description": f"Like {name}."}), 201)
            expect(api.post("/test-cases", json={"message": f"Is {name} my order?", "skill": "order_query"}), 201)
            expect(api.post("/users", json={"name": agent.name}), 201)
            agent.call(name)


def test_query_counts_do_not_grow_with_rows(server, pages, page):
    def count_after_adding(rows):
        add_rows(server.api, rows)
        addresses = pages | FRAGMENTS | {"snippets": f"{pages['agent']}/snippets"} | reports(server.api, page)
        lines = server.python(COUNT_QUERIES.format(addresses=addresses)).splitlines()
        return {name: int(count) for name, count in map(str.split, lines)}

    before, after = count_after_adding(1), count_after_adding(8)
    assert {"agent", "playground", "routing-confusable", "why", "evaluation", "import"} <= after.keys()
    # The demo's traffic may fill an empty section meanwhile. A query for each row would add eight.
    assert not {name: (before[name], count) for name, count in after.items() if count > before[name] + 2}
