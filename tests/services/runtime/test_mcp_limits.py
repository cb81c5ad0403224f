"""Long lists of skill folders, and the limits on listening."""

from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from mcp.shared.exceptions import MCPError
from mcp_types import SubscriptionFilter, SubscriptionsListenRequestParams

from console.runtime.mcp import listening, skills
from skills_app.core.calls.vocabulary import Caller
from skills_app.encryption import key_digest
from tests.harness.clients import expect


def test_pages_of_skills_hold_each_one_once(server, agent, make_skill, monkeypatch, wait_until):
    names = [make_skill(executor={"type": "instructions"}) for _ in range(3)]
    wait_until(lambda: len(agent.versions()) == 3)
    monkeypatch.setattr(skills, "PAGE", 2)

    def page(**params):
        message = {"jsonrpc": "2.0", "id": 1, "method": "skills/list", "params": params}
        return expect(agent.post(f"{server.url}/mcp", json=message))["result"]

    first = page()
    last = page(cursor=first["nextCursor"])
    listed = [each["frontmatter"]["metadata"]["agent-skills-name"] for each in first["skills"] + last["skills"]]
    assert (listed, len(last["skills"]), last.get("nextCursor")) == (sorted(names), 1, None)


@pytest.mark.parametrize("limit", ["MAX_STREAMS", "MAX_STREAMS_OF_AGENT"])
def test_a_stream_over_the_limit_is_refused_until_another_ends(server, agent, monkeypatch, wait_until, limit):
    monkeypatch.setattr(listening, limit, 1)
    listeners, caller = listening.Listeners(), Caller(agent.name, key_digest=key_digest(agent.key))

    def listen():
        context = SimpleNamespace(request_id=1, session=AsyncMock())
        params = SubscriptionsListenRequestParams(notifications=SubscriptionFilter(tools_list_changed=True))
        stream = server.portal.start_task_soon(listeners.listen, caller, context, params)
        wait_until(lambda: stream.done() or context.session.send_notification.called)
        return stream

    first = listen()
    with pytest.raises(MCPError, match="at most"):
        listen().result()
    first.cancel()
    wait_until(lambda: listen().cancel())  # Only a stream that was opened can be cancelled.
