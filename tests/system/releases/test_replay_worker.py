"""Replays as people start them, from a page or the `eval` command. Neither process has a pipeline before that."""

import re

import pytest

from tests.harness.clients import expect
from tests.harness.forms import Console


@pytest.fixture
def broken(make_skill, downstream, new_version):
    """A skill whose v2 always fails."""
    downstream.on("/old", {"state": "shipped"})
    downstream.on("/down", {}, status=500)
    parameters = {"type": "object", "properties": {"order": {"type": "string"}}}
    name = make_skill(parameters=parameters, executor=downstream.executor("/old"))
    new_version(name, executor=downstream.executor("/down"))
    return name


def test_pages_start_one_replay_and_show_its_verdict(server, agent, broken, wait_until):
    agent.call(broken, {"order": "SO-77"})
    pages = [f"/skills/{broken}/{tab}" for tab in ("versions", "rollout")]
    editor, viewer = Console(server, "editor"), Console(server, "viewer")
    assert "have not been replayed" in viewer.get(pages[0]).text
    wait_until(lambda: "v2 is broken" in editor.get(pages[0]).text)
    shown = [person.get(page).text for page in pages for person in (editor, viewer)]
    assert all("v2 is broken" in text for text in shown)
    (details,) = set(re.findall(r'"(/replays/\d+)"', "".join(shown)))
    assert ["SO-77" in person.get(details).text for person in (editor, viewer)] == [True, False]
    editor.close()
    viewer.close()


def test_eval_fails_a_version_that_always_fails(server, api, agent, broken):
    case = {"agent": agent.name, "message": "Where is SO-77?", "skill": broken, "arguments": {"order": "SO-77"}}
    expect(api.post("/test-cases", json=case), 201)
    done = server.cli("eval", broken, "--routing-only", check=False)
    assert (done.returncode, done.stderr.strip()) == (1, "agent-skills: 1 of 1 regressed.")
    assert "broken (1): DOWNSTREAM_ERROR" in done.stdout
