"""A small store in which every form of the console appears."""

import asyncio
import json
import threading

from skills_app.core.evaluations.improving import MIN_HELD_OUT, is_held_out
from tests.harness import connecting
from tests.harness.browser import PASSWORD, session_cookies
from tests.harness.clients import Api, expect
from tests.harness.imports.mcp_server import READ_ONLY, add, close_issue
from tests.harness.signing_in import McpApp, plain_client
from tests.harness.waiting import wait_until

NEW_PASSWORD = "another password for tests"
SKILL = "refund"
# A link that is five minutes old is replaced, and a crawl may take longer. Restoring the store runs no trigger.
LINKS_LAST_A_DAY = """
CREATE FUNCTION last_a_day() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN NEW.expires_at = now() + make_interval(days => 1); RETURN NEW; END';
CREATE TRIGGER last_a_day BEFORE INSERT ON agents_app_grantlink FOR EACH ROW EXECUTE FUNCTION last_a_day()
"""


def seed(server, downstream, model, upstream):
    """Returns the addresses that no link leads to, or that are one among many of their kind."""
    api = server.api
    downstream.connection = api.make_connection(f"{downstream.url}/api", name="shop", max_concurrent=5)
    api.make_connection(f"{downstream.url}/spare", name="idle", max_concurrent=5)
    api.make_connection(model.url, "openai", name="model")
    model.default = lambda chat: model.calls((SKILL, {})) if chat["messages"][-1]["role"] == "user" else "Done."
    with api.make_agent("assistant") as agent:
        expect(api.patch("/agents/assistant", json={"description": "Helps.", "connection": "model", "model": "any"}))
        _skills(api, downstream)
        _calls(agent, downstream)
        disputed = _disputed_call(api, agent, downstream)
        running = _long_call(api, agent, downstream)
    _upstream_with_a_change(api, upstream)
    expect(api.put("/groups/empty", json={"description": "Holds no skill.", "keywords": ["nothing"]}))
    expect(api.post("/test-cases", json={"message": "Refund me.", "skill": SKILL}), 201)
    expect(api.post(f"/skills/{SKILL}/evaluations", json={"version": 3, "connection": ""}), 202)
    improvement = _improvement(api)
    hook = {"name": "alerts", "url": f"{downstream.url}/hook", "events": ["upstream.changed", "approval.waiting"]}
    expect(api.post("/webhooks", json=hook), 201)
    server.python(
        "from skills_app.accounts.actor import SYSTEM\n"
        "from skills_app.notifications.webhooks import send_test\n"
        "delivery = send_test(SYSTEM, 'alerts')\n"
        "delivery.status, delivery.error = 'failed', 'HTTP 500'\ndelivery.save()"
    )
    expect(api.post("/teams", json={"name": "spare"}), 201)
    expect(api.post("/users", json={"name": "outsider", "role": ""}), 201)
    link = expect(api.post("/users", json={"name": "newcomer"}), 201)["password_link"]
    # Left to itself, the playground would start another conversation in each tab.
    playground = ["/playground?conversation=one", f"/playground/skill?skill={SKILL}&conversation=one"]
    far_in = [
        *playground,
        "/teams/spare",
        "/teams/spare/move",
        f"/skills/{SKILL}/versions?version=1",
        f"/calls/{disputed}",
        f"/calls/{running}",
        *improvement,
    ]
    return [link.removeprefix(server.url), *far_in]


def change_requests(server, username):
    """One to decide and one to withdraw. Review is then switched off again, so that every other form takes effect."""
    skills = [server.api.make_skill(name=name, enabled=False) for name in ("to_decide", "to_withdraw")]
    expect(server.api.patch("/teams/default", json={"require_review": True}))
    with Api(server.url, server.token_of(username)) as own:
        sent = [
            api.patch(f"/skills/{name}", json={"enabled": True})
            for api, name in zip((server.api, own), skills, strict=True)
        ]
    server.sql("UPDATE skills_app_team SET require_review = false RETURNING name")
    return [f"/approvals/changes/{expect(answer, 202)['change_request']['id']}" for answer in sent]


def signing_in(server, username):
    """A client of this person's to disconnect, and a sign-on group to remove."""
    expect(server.api.patch("/agents/assistant", json={"sign_in": True}))
    with plain_client(server, cookies=session_cookies(server, username)) as browser:
        McpApp(server, "assistant", browser).sign_in()
    expect(server.api.post("/sign-on-groups", json={"group": "staff", "role": "viewer"}))
    return ["/people/sign-on-groups"]


def connected_account(server, provider, username):
    """An MCP server where each user signs in, and at which this person has connected an account."""
    server.sql(LINKS_LAST_A_DAY)
    server.api.make_connection(f"{provider.url}/mcp", "mcp", name="wiki", auth="per_user", oauth=provider.oauth)
    link = server.python(
        "from agents_app.agents.grants import holders, links\n"
        "from skills_app.models import Connection\n"
        f"holder = holders.Holder('assistant', {username!r}, verified=True)\n"
        "print(links.issue(Connection.objects.get(name='wiki').unsealed(), holder))"
    )
    with plain_client(server, cookies=session_cookies(server, username)) as browser:
        connecting.connect(browser, link, provider, "account")


def answers(downstream, username):
    """What to type in an empty field, where any word will not do. A pair is a file's name and text."""
    tools = [{"name": name, "description": "Was imported."} for name in ("first_tool", "second_tool")]
    everywhere = {
        "name": "typed",
        "description": "Was typed.",
        "user": "customer-1",
        "group": "moved",
        "username": username,
        "password": PASSWORD,
        "old_password": PASSWORD,
        "new_password1": NEW_PASSWORD,
        "new_password2": NEW_PASSWORD,
    }
    return {
        "": everywhere,
        "team": {"user": "outsider"},
        "team-transfer": {"webhooks": "alerts"},
        "connection-new": {"url": downstream.url},
        "connection-disconnect": {"user": username},
        "webhook-new": {"url": downstream.url},
        "imports": {"file": ("tools.json", json.dumps(tools))},
        "test-case-import": {"file": ("cases.csv", f"message,skill\nPay me back.,{SKILL}\n")},
    }


def _skills(api, downstream):
    """Only actions, whose calls are logged before they are answered."""

    def make(name, **definition):
        executor = downstream.executor(f"/{name}", "POST")
        api.make_skill(name=name, kind="action", executor=executor, allowlist=["assistant"], **definition)

    make(SKILL)
    for description in ("Pays money back.", "Returns money."):
        expect(api.post(f"/skills/{SKILL}/versions", json={"description": description}), 201)
    expect(api.post(f"/skills/{SKILL}/publish", json={"version": 2}))
    expect(api.put(f"/skills/{SKILL}/rollout", json={"version": 3, "percent": 30}))
    make(
        "transfer",
        confirm_by="operator",
        parameters={"card": {"type": "string", "default": "62220211"}},
        sensitive=["card"],
    )
    make("slow", confirmation_policy="never", timeout_s=1)
    make("a_skill_that_is_off")
    expect(api.patch("/skills/a_skill_that_is_off", json={"enabled": False}))
    make("retired")
    expect(api.patch("/skills/retired", json={"archived": True}))


def _improvement(api):
    """One skill that has enough cases to be improved, and one that is being improved."""
    held_out = filter(is_held_out, (f"Message {number}" for number in range(40)))
    for skill in [SKILL, "transfer"] * MIN_HELD_OUT:
        expect(api.post("/test-cases", json={"message": next(held_out), "skill": skill}), 201)
    started = expect(api.post("/skills/transfer/improvements"), 202)
    return [f"/skills/{SKILL}/tests", f"/evaluations/improvements/{started['id']}"]


def _calls(agent, downstream):
    """One whose outcome is unknown, and one that waits for an operator with a value to reveal."""
    downstream.on(f"/api/{SKILL}", {}, status=504)
    held = agent.call(SKILL, user="customer-1", message="I want my money back.")
    confirmed = agent.post(f"/calls/{held['call_id']}/confirm", json={"approve": True, "user": "customer-1"})
    assert expect(confirmed)["status"] == "unknown"
    downstream.on(f"/api/{SKILL}", {"paid": True})
    assert agent.call("transfer", {"card": "62220211"}, user="customer-2")["status"] == "awaiting_confirmation"


def _disputed_call(api, agent, downstream):
    """An operator records that it did not happen, and then its answer comes."""
    answer_now = threading.Event()
    downstream.on("/api/slow", lambda _: asyncio.to_thread(answer_now.wait, 60))
    call_id = agent.call("slow")["call_id"]
    expect(api.post(f"/calls/{call_id}/outcome", json={"happened": False}))
    answer_now.set()
    wait_until(lambda: expect(api.get(f"/calls/{call_id}"))["disputed"])
    return call_id


def _long_call(api, agent, downstream):
    """No runner is up, so it stays in the queue."""
    api.make_skill(name="stocktaking", executor=downstream.executor("/stock", poll={}), allowlist=[agent.name])
    return agent.call("stocktaking")["call_id"]


def _upstream_with_a_change(api, upstream):
    upstream.add_tool(add, "sum", annotations=READ_ONLY)
    api.make_connection(upstream.url, "mcp", name="upstream")
    expect(api.post("/imports", json={"connection": "upstream"}))
    upstream.remove_tool("sum")
    upstream.add_tool(add, "sum", description="Adds two integers.", annotations=READ_ONLY)
    upstream.add_tool(close_issue)
    expect(api.post("/upstreams/upstream/check"))
