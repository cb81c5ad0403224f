"""An HTTP skill follows 202 and polls. These calls are short, so the web worker polls and the agent waits."""

import time

import pytest
from aiohttp import web


@pytest.fixture
def run(agent, make_skill, downstream, unique):
    """Call an action whose system gives these answers in turn, each a status, a body and headers."""

    def call(*answers, timeout_s=10, **poll):
        base, left = f"/{unique('job')}", list(answers)

        def next_answer(request):
            status, body, headers = left.pop(0) if len(left) > 1 else left[0]
            return web.json_response(body, status=status, headers=headers)

        paths = [f"{base}/{name}" for name in ("start", "7", "result")]
        for path in paths:
            downstream.on(path, next_answer)
        poll = {"interval_s": 0.1} | poll | ({"url": poll["url"].replace("BASE", base)} if "url" in poll else {})
        executor = downstream.executor(paths[0], "POST", poll=poll)
        answer = agent.call(make_skill(executor=executor, timeout_s=timeout_s, confirmation_policy="never"))
        sent = [f"{each.method} {each.path.removeprefix(base)}" for each in downstream.requests if base in each.path]
        return answer, sent

    return call


ACCEPTED = (202, {}, {"Location": "7"})
RULES = {"done": "body.state == 'done'", "failed": "body.state == 'failed'", "message_path": "why"}


def test_it_polls_through_outages_and_follows_the_redirect_to_the_result(run):
    answer, sent = run(ACCEPTED, (503, {}, {}), (202, {}, {}), (303, {}, {"Location": "result"}), (200, {"n": 1}, {}))
    assert (answer["status"], answer["result"]) == ("ok", {"n": 1})
    assert sent == ["POST /start", "GET /7", "GET /7", "GET /7", "GET /result"]


def test_a_relative_job_address_starts_from_where_the_request_was_redirected(agent, make_skill, downstream, unique):
    base = f"/{unique('api')}"
    downstream.on(f"{base}/start", {}, status=307, headers={"Location": "v2/start"})
    downstream.on(f"{base}/v2/start", {}, status=202, headers={"Location": "7"})
    downstream.on(f"{base}/v2/7", {"n": 1})
    executor = downstream.executor(f"{base}/start", "POST", poll={"interval_s": 0.1})
    assert agent.call(make_skill(executor=executor, timeout_s=10, confirmation_policy="never"))["result"] == {"n": 1}


def test_it_waits_as_long_as_retry_after_says(run):
    began = time.monotonic()
    assert run((202, {}, {"Location": "7", "Retry-After": "1"}), (200, {"n": 1}, {}))[0]["status"] == "ok"
    assert time.monotonic() - began >= 1


def test_rules_tell_when_a_job_that_always_answers_200_is_done(run):
    answers = (201, {"id": 7}, {}), (200, {"state": "busy"}, {}), (200, {"state": "done"}, {})
    answer, sent = run(*answers, url="BASE/{id}", **RULES)
    assert (answer["result"], sent) == ({"state": "done"}, ["POST /start", "GET /7", "GET /7"])


def test_an_answer_that_is_no_job_is_the_result(run):
    answer, sent = run((201, {"n": 1}, {"Location": "7"}))
    assert (answer["result"], sent) == ({"n": 1}, ["POST /start"])


def test_only_the_systems_own_word_makes_an_accepted_action_failed(run):
    answer, _ = run(ACCEPTED, (200, {"state": "failed", "why": "No such month"}, {}), **RULES)
    assert answer["status"] == "failed" and "No such month" in answer["error"]["message"]
    assert run(ACCEPTED, (404, {}, {}), **RULES)[0]["status"] == "unknown"
    assert run((202, {}, {}))[0]["status"] == "unknown"


def test_a_job_outside_the_connection_is_not_polled(agent, api, make_skill, downstream, unique):
    base = f"/{unique('api')}"
    connection = api.make_connection(f"{downstream.url}{base}/v1")
    for location in (f"{downstream.url}{base}/other", "../other", "%2e%2e/other"):
        downstream.on(f"{base}/v1/start", {}, status=202, headers={"Location": location})
        executor = {"type": "http", "connection": connection, "method": "POST", "path": "/start", "poll": {}}
        answer = agent.call(make_skill(executor=executor, timeout_s=10, confirmation_policy="never"))
        assert answer["status"] == "unknown" and "outside the connection" in answer["error"]["message"]
    assert {each.path for each in downstream.requests if base in each.path} == {f"{base}/v1/start"}


@pytest.mark.parametrize("poll", [{"done": "body.state ="}, {"failed": "nothing"}, {"url": "//x/1"}, {"interval_s": 0}])
def test_a_mistake_is_refused_by_its_field(api, downstream, poll):
    refused = api.post("/skills", json={"name": "s", "description": "S.", "executor": downstream.executor(poll=poll)})
    assert refused.status_code == 400 and f"executor.poll.{next(iter(poll))}" in refused.text
