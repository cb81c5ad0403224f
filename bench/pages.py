"""Times every console page in a large store: `python -m bench.pages --skills 5000 --calls 5000000`.

A time is the median of several requests over loopback, from sending one to the last byte of its HTML.
With `--teams 50` the reader is the owner of one team, and is timed in the busiest team and in the quietest.
"""

import argparse
import json
import re
import sys
from functools import partial

import httpx2

from bench import pages_data
from bench.timing import median_ms
from tests.harness.server import Server

PAGE_TARGET_MS, SEARCH_TARGET_MS = 200, 1000

_SIGN_IN = """
import json
from django.conf import settings
from django.test import Client
from console.web.urls import urlpatterns
from skills_app.accounts.actor import COMMAND_LINE
from skills_app.accounts.teams import set_member
from skills_app.models import User

client = Client()
reader = User.objects.filter(role="admin").first()
if team:
    reader = User.objects.create(username=f"owner_of_{team}")
    set_member(COMMAND_LINE, team, reader.username, "owner")
client.force_login(reader, "django.contrib.auth.backends.ModelBackend")
cookie = settings.SESSION_COOKIE_NAME
print(json.dumps([{cookie: client.cookies[cookie].value}, [f"/{each.pattern}" for each in urlpatterns]]))
"""

# Downloads, and a page that is listed below with the query that it needs.
LEFT_OUT = re.compile(r"\.csv$|/export|/conversation$|^/sign-")

VARIANTS = [
    *(f"/?period={period}" for period in ("1h", "7d", "30d", "1y")),
    *(f"/skills?{query}" for query in ("sort=health", "sort=calls", "q=订单+4999", "agent=agent_7", "page=50")),
    *(f"/calls?{query}" for query in ("skill=skill_0", "skill=skill_4999", "agent=agent_49", "user=user_7")),
    *(f"/calls?{query}" for query in ("status=failed", "status=unknown", "status=ok", "skill=skill_0&version=2")),
    "/calls?skill=skill_0&agent=agent_0&status=failed&within=7d",
    "/calls?skill=skill_0&agent=agent_1",  # Both are busy, and have no call in common.
    "/calls/conversation?agent=agent_0&conversation=chat_7",
    "/go-to?q=skill",
    "/metrics",
]
# Nothing matches the last two, so they read the whole day.
SEARCHES = [f"/calls?within=24h&q={text}" for text in ("深圳", "北京市", "Nowhere")]


def addresses(server, routes):
    """Each route with its parts filled in from the busiest rows. A route with any other part is left out."""
    parts = {
        "/skills/<name>": "/skills/skill_0",
        "/agents/<name>": "/agents/agent_0",
        "/connections/<name>": "/connections/erp",
        "/groups/<path:name>": "/groups/group_0",
        "<int:record_id>": "1",
        "<uuid:call_id>": str(server.sql("SELECT id FROM agents_app_call LIMIT 1")[0]["id"]),
    }
    for route in routes:
        for part, value in parts.items():
            route = route.replace(part, value)
        if "<" not in route and not LEFT_OUT.search(route):
            yield route


def fetch(http, address):
    response = http.get(address, headers={"Authorization": "Bearer scrape"} if address == "/metrics" else {})
    assert response.status_code == 200, f"{address} gave {response.status_code}"
    assert "The search paused" not in response.text, f"{address} did not reach the end of its period"


def is_page(http, address):
    """Other routes take only POST, or send the reader elsewhere."""
    status = http.get(address).status_code
    assert status < 500, f"{address} gave {status}"
    return status == 200


def measure(server, repeats, team=""):
    cookies, routes = json.loads(server.python(f"team = {team!r}{_SIGN_IN}"))
    with httpx2.Client(base_url=server.url, cookies=cookies, timeout=120, trust_env=False) as http:
        pages = [address for address in addresses(server, routes) if is_page(http, address)]
        variants = [address for address in VARIANTS if not team or http.get(address).status_code != 404]
        targets = dict.fromkeys(sorted(pages + variants), PAGE_TARGET_MS) | dict.fromkeys(SEARCHES, SEARCH_TARGET_MS)
        return [(each, median_ms(partial(fetch, http, each), repeats, 0), target) for each, target in targets.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skills", type=int, default=5000)
    parser.add_argument("--calls", type=int, default=200_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--teams", type=int, default=1)
    options = parser.parse_args()
    with Server(METRICS_TOKEN="scrape") as server:
        pages_data.load(server, options.skills, options.calls, options.teams)
        readers = ["default", f"team_{options.teams - 1}"] if options.teams > 1 else [""]
        rows = [
            (f"{team} {address}".strip(), *figures)
            for team in readers
            for address, *figures in measure(server, options.repeats, team)
        ]
    print(f"Console pages with {options.skills:,} skills and {options.calls:,} calls over {pages_data.DAYS} days\n")
    print("| Page | Median, ms | Target, ms | Met |\n|---|--:|--:|---|")
    for address, taken, target in rows:
        print(f"| `{address}` | {taken:.0f} | {target} | {'yes' if taken <= target else 'NO'} |")
    return any(taken > target for _, taken, target in rows)


if __name__ == "__main__":
    sys.exit(main())
