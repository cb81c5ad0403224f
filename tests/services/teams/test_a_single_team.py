"""Until a second team is made, pages do not speak of teams."""

import re

from django.utils.html import strip_tags

from skills_app.models import AuditRecord
from tests.harness.clients import expect
from tests.services.teams import walk

# The page on which the second team is made, and the reference, which describes every operation of the API.
ABOUT_TEAMS = ("/teams", "/api")


def mentions(console, paths):
    pages = {path: console.get(path) for path in paths}
    texts = {path: strip_tags(page.text) for path, page in pages.items() if "html" in page.get("Content-Type", "")}
    return [path for path, text in texts.items() if re.search(r"(?<![\w-])teams?\b", text, re.IGNORECASE)]


def test_no_page_mentions_teams_until_there_are_two(api, open_console, unique, ranker):
    AuditRecord.objects.all().delete()  # They tell of the teams that earlier tests made.
    name = unique("only")
    api.make_connection("https://own.example", name=name)
    api.make_skill(name=name, allowlist=["*"], group=name)
    expect(api.post(f"/skills/{name}/versions", json={"description": "A second version."}), 201)
    expect(api.post("/webhooks", json={"name": name, "url": "https://own.example", "events": []}), 201)
    with api.make_agent(name) as agent:
        call = agent.call(name)["call_id"]
    paths = [walk.paths(route, name) for route in walk.routes() if not route.startswith(ABOUT_TEAMS)]
    console = open_console("admin")
    assert mentions(console, [*paths, f"/calls/{call}"]) == []
    assert 'href="/teams"' in console.get("/people").text

    assert console.post("/teams", {"name": unique("second")}).status_code == 302
    assert mentions(console, ["/", "/skills"]) == ["/", "/skills"]
    expect(api.patch(f"/skills/{name}", json={"archived": True}))
