"""Follows the demo's links to one page of each kind, and checks what every page owes its reader."""

import json
import re
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.harness.browser import open_page
from tests.harness.clients import expect
from tests.harness.server import Server
from tests.harness.waiting import wait_until

PAGE_PATTERNS = """
import json
from console.web.urls import urlpatterns
print(json.dumps({url.name: url.pattern.regex.pattern for url in urlpatterns if hasattr(url, "name")}))
"""
DOWNLOADS = {"calls-csv", "export"}

COUNT_QUERIES = """
import json
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from skills_app.models import User
client = Client(headers={{"host": "localhost"}})
client.force_login(User.objects.filter(role="admin").first(), "django.contrib.auth.backends.ModelBackend")
counts = {{}}
for address in {addresses!r}:
    with CaptureQueriesContext(connection) as queries:
        assert client.get(address).status_code == 200, address
    counts[address] = len(queries)
print(json.dumps(counts))
"""
# These ask a web worker's snapshot, which a test client does not have.
NEED_A_WORKER = re.compile("agent|playground.*|skill-why|routing.*")


@pytest.fixture(scope="module")
def server():
    with Server("--demo") as demo:
        wait_until(lambda: expect(demo.api.get("/calls", params={"status": "awaiting_confirmation"}))["results"])
        yield demo


@pytest.fixture(scope="module")
def pages(server, browser):
    """An address for each URL name that links lead to."""
    patterns = json.loads(server.python(PAGE_PATTERNS))
    found = {"skill": "/skills/order_query", "overview": "/"}
    waiting = list(found.values())
    page = open_page(browser, server)
    while waiting:
        for link in re.findall(r'<a [^>]*href="(/[^"]*)"', page.request.get(waiting.pop(0)).text()):
            path = urlsplit(link).path[1:]
            name = next((name for name, pattern in patterns.items() if re.match(pattern, path)), None)
            if name and name not in found and name not in DOWNLOADS:
                found[name] = link.replace("&amp;", "&")
                waiting.append(found[name])
    page.context.close()
    assert {"skill-edit", "skill-rollout", "call", "agent-settings", "connection", "people"} <= found.keys()
    return found


def serious_findings(page):
    found = Axe().run(page).response["violations"]
    return [
        f"{page.url} {finding['id']}: {node['html'][:120]}"
        for finding in found
        if finding["impact"] in ("serious", "critical")
        for node in finding["nodes"][:2]
    ]


@pytest.mark.parametrize(
    ("locale", "color_scheme", "width"), [("en-US", "light", 1440), ("zh-CN", "dark", 390)], ids=["desk", "phone"]
)
def test_every_page_is_accessible_and_fits_the_screen(sign_in, pages, locale, color_scheme, width):
    options = {"locale": locale, "color_scheme": color_scheme, "viewport": {"width": width, "height": 900}}
    page = sign_in("admin", **options)
    faults = []
    for address in [*pages.values(), "/sign-in", "/nowhere"]:
        assert page.goto(address).status == (404 if address == "/nowhere" else 200), address
        page.wait_for_function("() => !document.querySelector('.htmx-request, .htmx-settling')")
        faults += serious_findings(page)
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append(f"{address} scrolls sideways")
    assert not faults, "\n".join(faults)


def add_rows(api, count):
    for _ in range(count):
        with api.make_agent() as agent:
            connection = api.make_connection("https://erp.example.com")
            name = api.make_skill(allowlist=[agent.name], group=connection, kind="action")
            expect(api.post(f"/skills/{name}/versions", json={"description": "Another wording."}), 201)
            expect(api.put(f"/skills/{name}/rollout", json={"version": 2, "percent": 50}))
            expect(api.post("/skills/order_query/versions", json={"description": f"Like {name}."}), 201)
            expect(api.post("/users", json={"name": agent.name}), 201)
            agent.call(name)


def test_query_counts_do_not_grow_with_rows(server, pages):
    addresses = [address for name, address in pages.items() if not NEED_A_WORKER.fullmatch(name)]
    script = COUNT_QUERIES.format(addresses=[*addresses, "/skills?sort=health", "/go-to?q=e"])
    add_rows(server.api, 1)
    before = json.loads(server.python(script))
    add_rows(server.api, 8)
    after = json.loads(server.python(script))
    # The demo's traffic may fill an empty section meanwhile. A query for each row would add eight.
    grown = {address: (before[address], count) for address, count in after.items() if count > before[address] + 2}
    assert not grown
