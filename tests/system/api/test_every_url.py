"""Walks every address that Django serves, as each role, as an agent key and as a stranger."""

import json
import re
from contextlib import ExitStack
from types import SimpleNamespace
from uuid import UUID

import httpx2
import pytest

from tests.harness.browser import PASSWORD, account
from tests.harness.clients import expect
from tests.harness.downstream import Downstream
from tests.harness.server import Server

ROLES = ["", "viewer", "approver", "editor", "owner", "admin"]
VISITORS = ["stranger", "agent key", *ROLES]
PAYLOAD, SECRET = "an-end-users-words", "a-connections-secret"

# The policy, written apart from the views so that a wrong mark on one fails here.
PUBLIC = {"sign-in", "sign-out", "set-password/<uidb64>/<token>", "language", "api/v1/openapi.json", "api/v1/"}
PUBLIC |= {"oauth/token", "oauth/revoke", "oauth/register", "oauth/register/<client_id>"}
PUBLIC |= {f".well-known/oauth-protected-resource/mcp/agents/<name>{end}" for end in ("", "/")}
PUBLIC |= {".well-known/oauth-authorization-server", "connect", "connect/return/<path:provider>"}
ANY_PERSON = {"oauth/authorize", "my-clients", "my-clients/<int:sign_in_id>/disconnect"}
ANY_PERSON |= {"my-clients/accounts/<int:grant_id>/disconnect"}
FILES_OF_CALLS = {"calls/<uuid:call_id>/files/<int:number>", "api/v1/calls/<call_id>/files/<int:number>"}
VIEWERS_MAY_WRITE = r"change-password|(api/v1/)?tokens.*|api/v1/lint"
ONLY_ADMINS_READ = r"people.*|api/v1/(users|sign-on-groups).*"
ONLY_ADMINS_WRITE = rf"{ONLY_ADMINS_READ}|(api/v1/)?(retention|erasures?).*|(api/v1/)?teams"
ONLY_OWNERS_WRITE = r"(api/v1/)?(connections|webhooks|teams/).*"

LIST_URLS = """
import json
from django.urls import get_resolver
from console.shared.access import rule_of
def walk(patterns, prefix):
    for each in patterns:
        route = prefix + str(each.pattern)
        if hasattr(each, "url_patterns"):
            yield from walk(each.url_patterns, route)
        else:
            rule, view = rule_of(each.callback), getattr(each.callback, "cls", None)
            methods = [m.upper() for m in view.http_method_names if m != "options"] if view else ["GET", "POST"]
            roles = {"read": rule.least_role("GET"), "write": rule.least_role("POST")} if rule else {}
            yield {"route": route, "marked": bool(rule), "methods": methods, **roles}
print(json.dumps(list(walk(get_resolver().url_patterns, ""))))
"""


@pytest.fixture(scope="module")
def store():
    """A private store, since the walk writes, with one of everything, each called `walked`."""
    with Server("--workers", 1, subcommand="web") as server, Downstream() as downstream, ExitStack() as stack:
        api = server.api
        downstream.on("*", {"echo": PAYLOAD})
        downstream.connection = api.make_connection(downstream.url, name="walked", headers={"X-Key": SECRET})
        agent = stack.enter_context(api.make_agent("walked"))
        expect(api.post("/users", json={"name": "walked"}), 201)
        shared = {"allowlist": ["walked"], "parameters": {"text": {"type": "string"}}, "group": "walked"}
        api.make_skill(name="walked", executor=downstream.executor(), **shared)
        api.make_skill(name="held", executor=downstream.executor("/", "POST"), **shared)
        expect(api.post("/skills/walked/versions", json={"description": "A second version."}), 201)
        expect(api.put("/skills/walked/rollout", json={"version": 2, "percent": 50}))
        said = {"message": PAYLOAD, "conversation": "walked", "user": "walked"}
        calls = [agent.call(skill, {"text": PAYLOAD}, **said)["call_id"] for skill in ("walked", "held")]
        expect(api.post(f"/calls/{calls[0]}/test-case"), 201)
        urls = [SimpleNamespace(**url) for url in json.loads(server.python(LIST_URLS))]
        yield SimpleNamespace(server=server, agent=agent, calls=calls, held=calls[1], urls=urls, stack=stack)


def visitor(store, who):
    """A client with every credential that this visitor could have: a session, a token and a CSRF cookie."""
    client = store.stack.enter_context(httpx2.Client(base_url=store.server.url, timeout=60, trust_env=False))
    client.get("/sign-in")
    if who in ROLES:
        name = account(store.server, who)
        form = {"username": name, "password": PASSWORD, "csrfmiddlewaretoken": client.cookies["csrftoken"]}
        assert client.post("/sign-in", data=form).status_code == 302
        client.headers["Authorization"] = f"Bearer {store.server.token_of(name)}"
    elif who == "agent key":
        client.headers["Authorization"] = f"Bearer {store.agent.key}"
    client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
    return client


def address(route, call_id):
    def fill(found):
        by_converter = {"int": "1", "uuid": str(UUID(int=1))}
        return call_id if "call" in found[0] else by_converter.get(found[0][1:].partition(":")[0], "walked")

    return "/" + re.sub(r"<[^>]+>", fill, route)


@pytest.fixture(scope="module")
def credentials(store):
    def of(client):
        headers = {name: client.headers[name] for name in ("Authorization", "X-CSRFToken") if name in client.headers}
        return {"cookies": dict(client.cookies), "headers": headers}

    return {who: of(visitor(store, who)) for who in VISITORS}


def walk(store, credentials, *, writing):
    """For each visitor, the answers to every read or to every write."""
    asked = [
        {"url": url, "method": method, "target": target}
        for url in store.urls
        for method in url.methods
        if (method != "GET") == writing and url.route != "sign-out"
        for target in dict.fromkeys(address(url.route, call) for call in store.calls)
    ]
    requests = [(each["method"], each["target"]) for each in asked]
    printed = store.server.python(
        f"from tests.system.api import walker; walker.print_answers({credentials}, {requests}, {[PAYLOAD, SECRET]})"
    )
    return {
        who: [SimpleNamespace(**request, **answer) for request, answer in zip(asked, answers, strict=True)]
        for who, answers in json.loads(printed).items()
    }


@pytest.fixture(scope="module")
def reads(store, credentials):
    return walk(store, credentials, writing=False)


@pytest.fixture(scope="module")
def writes(store, credentials, reads):
    """After the reads, because those who are let in archive and delete things."""
    # The first token is the harness's, so revoking number 1 never ends the visitor's own walk.
    return walk(store, credentials, writing=True)


def outcome(status, location):
    if status == 401 or location.startswith("/sign-in?next="):
        return "asked to sign in"
    return "crashed" if status >= 500 else "forbidden" if status == 403 else "let in"


def role_needed(store, url, method, target):
    """The least role that is let in. None lets strangers in too."""
    if url.route in FILES_OF_CALLS and method == "GET":
        return "approver" if store.held in target else "editor"
    if (url.route, method) == ("my-clients", "POST"):
        return "admin"  # As on every page that is only for reading.
    if url.route in ANY_PERSON:
        return ""
    return url.read if method == "GET" else url.write


def wrong_outcomes(store, answers, who):
    wrong = []
    for answer in answers:
        needed = role_needed(store, answer.url, answer.method, answer.target)
        allowed = needed is None or (who in ROLES and ROLES.index(who) >= ROLES.index(needed))
        right = "let in" if allowed else "forbidden" if who in ROLES else "asked to sign in"
        if (found := outcome(answer.status, answer.location)) != right:
            wrong.append(f"{answer.method} /{answer.url.route}: {found}, not {right} {answer.crash}")
    return wrong


def test_every_view_is_marked_as_the_policy_says(store):
    def routes(test):
        return {url.route for url in store.urls if test(url)}

    assert len(store.urls) > 50
    assert routes(lambda url: not url.marked) == set()
    assert routes(lambda url: None in (url.read, url.write)) == PUBLIC | ANY_PERSON
    assert routes(lambda url: url.write == "viewer" and not re.fullmatch(VIEWERS_MAY_WRITE, url.route)) == set()
    assert routes(lambda url: re.fullmatch(ONLY_ADMINS_READ, url.route) and url.read != "admin") == set()
    assert routes(lambda url: re.fullmatch(ONLY_ADMINS_WRITE, url.route) and url.write != "admin") == set()
    assert routes(lambda url: re.fullmatch(ONLY_OWNERS_WRITE, url.route) and url.write not in ROLES[-2:]) == set()


@pytest.mark.parametrize("who", VISITORS, ids=lambda who: who or "no role")
def test_reading(store, reads, who):
    assert wrong_outcomes(store, reads[who], who) == []
    assert [answer.url.route for answer in reads[who] if SECRET in answer.shown] == []
    with_payloads = [answer.url.route for answer in reads[who] if PAYLOAD in answer.shown]
    assert bool(with_payloads) == (who in ("approver", "editor", "owner", "admin")), with_payloads


def test_a_session_opens_no_api_and_a_token_no_page_or_runtime(store):
    client = visitor(store, "admin")
    token = client.headers.pop("Authorization")
    assert client.get("/api/v1/skills").status_code == 401
    client.cookies.clear()
    for target in ("/skills", "/runtime/v1/tools", "/mcp"):
        response = client.get(target, headers={"Authorization": token})
        assert outcome(response.status_code, response.headers.get("Location", "")) == "asked to sign in"


@pytest.mark.parametrize("who", VISITORS, ids=lambda who: who or "no role")
def test_writing(store, writes, who):
    assert wrong_outcomes(store, writes[who], who) == []
