"""With no span exported, a caller's trace still goes on downstream, and finds its calls in the log."""

import csv
import secrets

import pytest

from tests.harness.clients import expect


@pytest.fixture
def traced(agent, make_skill, downstream):
    """A trace's id and its `traceparent`, and the id of its one call. The agent has made another call too."""
    skill, trace_id = make_skill(executor=downstream.executor()), secrets.token_hex(16)
    parent = f"00-{trace_id}-b7ad6b7169203331-01"
    call = agent.call(skill, headers=[("traceparent", parent), ("tracestate", "a=1"), ("tracestate", "b=2")])
    agent.call(skill, headers={"traceparent": f"00-{'0' * 32}-b7ad6b7169203331-01", "tracestate": "a=1"})
    return trace_id, parent, call["call_id"]


def test_a_valid_trace_goes_on_unchanged_and_an_invalid_one_does_not(traced, downstream):
    sent = [(each.headers.get("traceparent"), each.headers.get("tracestate")) for each in downstream.requests]
    assert sent == [(traced[1], "a=1,b=2"), (None, None)]


def test_the_api_finds_the_calls_of_a_trace(traced, api, as_role):
    trace_id, parent, call_id = traced
    for client, filters in (
        (as_role("viewer"), {"trace_id": trace_id}),
        (api, {"trace_id": parent}),
        (api, {"q": trace_id}),
    ):
        found = expect(client.get("/calls", params=filters))["results"]
        assert [(call["call_id"], call["trace_id"]) for call in found] == [(call_id, trace_id)]
    assert "32 hexadecimal digits" in expect(api.get("/calls", params={"trace_id": "abc"}), 400)["error"]["message"]


def test_so_do_the_page_and_the_csv_file(traced, api, open_console):
    trace_id, _, call_id = traced
    console = open_console("viewer")
    assert call_id not in console.get(f"/calls?trace_id={'1' * 32}").text
    assert call_id in console.get(f"/calls?trace_id={trace_id}").text
    assert f"?trace_id={trace_id}" in console.get(f"/calls/{call_id}").text
    rows = csv.DictReader(api.get("/calls.csv", params={"trace_id": trace_id}).content.decode("utf-8-sig").splitlines())
    assert [(row["call_id"], row["trace_id"]) for row in rows] == [(call_id, trace_id)]
