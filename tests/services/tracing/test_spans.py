"""The spans that a collector gets for each way of calling."""

import json
import threading

import pytest
from django.db.models.functions import Now
from mcp.server.mcpserver import Context

from agents_app.call_log.statistics.rollups import roll_up
from agents_app.call_log.sweeper import sweep
from agents_app.models import Call
from skills_app import tracing
from skills_app.tracing import sdk
from tests.harness.clients import expect
from tests.harness.collector import PARENT_ID, TRACE_ID, TRACEPARENT
from tests.harness.imports.mcp_server import mcp_server
from tests.harness.model import refusal

TRACED = {"traceparent": TRACEPARENT, "tracestate": "vendor=1"}
TEXT = {"type": "string"}


@pytest.fixture
def query(make_skill, downstream):
    return make_skill(executor=downstream.executor("/orders/{id}"), parameters={"id": TEXT})


def named(spans, name):
    [span] = [span for span in spans if span.name == name]
    return span


def test_a_call_is_one_span_between_the_callers_and_the_downstreams(trace, agent, query, downstream):
    spans = trace(SERVICE_NAME="skills-eu")
    answer = agent.call(query, {"id": "A1"}, id="call_1", conversation="c1", user="ann", headers=TRACED)

    call, request = spans()
    assert (call.name, call.kind, call.trace, call.parent) == (f"execute_tool {query}", "INTERNAL", TRACE_ID, PARENT_ID)
    assert call.attributes == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": query,
        "gen_ai.tool.type": "extension",
        "gen_ai.tool.description": "Does something for a test.",
        "gen_ai.tool.call.id": "call_1",
        "gen_ai.agent.name": agent.name,
        "gen_ai.conversation.id": "c1",
        "agent_skills.call.id": answer["call_id"],
        "agent_skills.call.status": "ok",
        "agent_skills.call.channel": "rest",
        "agent_skills.skill.version": 1,
        "agent_skills.team": "default",
    }
    assert (call.failed, call.state, call.resource["service.name"]) == (False, "vendor=1", "skills-eu")
    assert (request.name, request.kind, request.parent) == ("GET /orders/{id}", "CLIENT", call.id)
    assert request.attributes["http.response.status_code"] == 200
    assert call.start <= request.start <= request.end <= call.end
    sent = downstream.requests[0].headers
    assert (sent["traceparent"], sent["tracestate"]) == (f"00-{TRACE_ID}-{request.id}-01", "vendor=1")


def test_a_call_with_no_valid_parent_begins_a_trace_that_the_log_names(trace, api, agent, query):
    spans = trace()
    answer = agent.call(query, {"id": "A1"}, headers={"traceparent": f"ff{TRACEPARENT[2:]}", "tracestate": "a=1"})
    call, request = spans()
    assert (call.parent, call.state, request.parent, request.trace) == ("", "", call.id, call.trace)
    assert expect(api.get(f"/calls/{answer['call_id']}"))["trace_id"] == call.trace != TRACE_ID


@pytest.mark.parametrize(("flags", "variables"), [("00", {}), ("01", {"TRACES_SAMPLER": "always_off"})])
def test_a_trace_that_is_not_sampled_stays_so_downstream(trace, agent, query, downstream, flags, variables):
    spans = trace(**variables)
    agent.call(query, {"id": "A1"}, headers={"traceparent": TRACEPARENT[:-2] + flags})
    assert spans() == []
    assert downstream.requests[0].headers["traceparent"].split("-")[1::2] == [TRACE_ID, "00"]


def test_each_call_of_a_batch_has_its_span_and_odd_text_loses_none(trace, agent, query, downstream):
    downstream.on("/orders/gone", status=500)
    spans = trace()
    calls = json.dumps([{"name": query, "arguments": {"id": "gone"}}, {"name": "made\ud800up"}])
    expect(agent.post("/calls/batch", content=f'{{"tool_calls": {calls}}}', headers=TRACED))

    found = spans()
    failed, unknown = named(found, f"execute_tool {query}"), named(found, "execute_tool")
    assert {(span.failed, span.parent) for span in (failed, unknown)} == {(True, PARENT_ID)}
    assert [span.attributes["error.type"] for span in (failed, unknown)] == ["DOWNSTREAM_ERROR", "SKILL_UNAVAILABLE"]
    assert named(found, "GET /orders/{id}").attributes["error.type"] == "500"


def test_over_mcp_the_parent_is_in_meta(trace, server, agent, query):
    spans = trace()
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
    headers["traceparent"] = f"00-{'1' * 32}-{'2' * 16}-01"
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    message["params"] = {"name": query, "arguments": {"id": "A1"}, "_meta": TRACED}
    for _ in range(2):  # The second is answered without the MCP SDK.
        expect(agent.post(f"{server.url}/mcp", json=message, headers=headers))

    found = spans()
    assert [span.kind for span in found] == ["INTERNAL", "CLIENT"] * 2
    for call in found[::2]:
        assert (call.trace, call.parent, call.state) == (TRACE_ID, PARENT_ID, "vendor=1")
        assert {
            "mcp.method.name": "tools/call",
            "mcp.protocol.version": "2025-11-25",
        }.items() <= call.attributes.items()


def test_an_mcp_server_gets_our_span_in_meta(trace, api, agent, make_skill):
    def meta(context: Context) -> dict[str, str]:
        return {name: context.request_context.meta[name] for name in TRACED}

    with mcp_server() as upstream:
        upstream.add_tool(meta)
        executor = {"type": "mcp", "connection": api.make_connection(upstream.url, "mcp"), "tool": "meta"}
        skill, spans = make_skill(executor=executor, confirmation_policy="never"), trace()
        answer = agent.call(skill, headers=TRACED)

    call, request = spans()
    assert (request.name, request.kind, request.parent) == ("tools/call meta", "CLIENT", call.id)
    assert answer["result"] == {"traceparent": f"00-{TRACE_ID}-{request.id}-01", "tracestate": "vendor=1"}


def test_a_held_workflow_has_one_span_once_decided_with_its_steps_below(trace, agent, make_skill, downstream):
    look = make_skill(executor=downstream.executor("/look"))
    pay = make_skill(executor=downstream.executor("/pay", "POST"), kind="action", confirmation_policy="always")
    flow = make_skill(
        executor={"type": "workflow", "steps": [{"skill": look}, {"skill": pay}]}, confirmation_policy="never"
    )
    spans = trace()
    held = agent.call(flow)
    assert held["status"] == "awaiting_confirmation"
    assert expect(agent.post(f"/calls/{held['call_id']}/confirm", json={"approve": True}))["status"] == "ok"

    found = spans()
    names = {span.id: span.name.removeprefix("execute_tool ") for span in found}
    tree = [(names[span.id], names.get(span.parent)) for span in found]
    assert tree == [(flow, None), (look, flow), ("GET /look", look), (pay, flow), ("POST /pay", pay)]
    assert len({span.trace for span in found}) == 1
    assert named(found, f"execute_tool {pay}").attributes["agent_skills.call.was_held"] is True


def test_a_held_call_that_expires_has_one_span(trace, agent, make_skill, downstream):
    pay = make_skill(executor=downstream.executor("/pay", "POST"), kind="action", confirmation_policy="always")
    flow = make_skill(executor={"type": "workflow", "steps": [{"skill": pay}]}, confirmation_policy="never")
    spans = trace()
    agent.call(flow, headers=TRACED)
    Call.objects.filter(skill__in=[pay, flow]).update(deadline=Now())
    sweep()
    sweep()

    found = spans()
    outer, step = (named(found, f"execute_tool {name}") for name in (flow, pay))
    assert (outer.trace, outer.parent, step.parent) == (TRACE_ID, PARENT_ID, outer.id)
    assert [span.attributes["agent_skills.call.status"] for span in (outer, step)] == ["declined", "declined"]


def test_a_declined_call_is_no_error(trace, agent, make_skill, downstream):
    pay = make_skill(executor=downstream.executor("/pay", "POST"), kind="action", confirmation_policy="always")
    spans = trace()
    expect(agent.post(f"/calls/{agent.call(pay, headers=TRACED)['call_id']}/confirm", json={"approve": False}))
    [call] = spans()
    assert (call.attributes["agent_skills.call.status"], call.failed, call.state) == ("declined", False, "vendor=1")


def test_a_late_answer_makes_no_second_span(trace, api, agent, make_skill, downstream, wait_until):
    downstream.on("/slow", {}, delay=0.4)
    pay = make_skill(
        executor=downstream.executor("/slow", "POST"), kind="action", confirmation_policy="never", timeout_s=0.2
    )
    spans = trace()
    answer = agent.call(pay)
    wait_until(lambda: expect(api.get(f"/calls/{answer['call_id']}"))["status"] == "ok")
    assert named(spans(), f"execute_tool {pay}").attributes["agent_skills.call.status"] == "unknown"


def test_a_chat_holds_its_model_requests_and_its_calls(trace, api, agent, make_skill, model, open_console):
    summary = make_skill(
        executor={"type": "prompt", "connection": model.connection, "model": "small", "template": "Hi"}
    )
    flow = make_skill(executor={"type": "workflow", "steps": [{"skill": summary}]}, confirmation_policy="never")
    expect(api.patch(f"/agents/{agent.name}", json={"connection": model.connection, "model": "large"}))
    model.script(model.calls((flow, {})), "A summary.", "Done.")
    spans = trace()
    expect(agent.post("/chat/completions", json={"messages": [{"role": "user", "content": "Go."}]}, headers=TRACED))

    found, chat = spans(), f"invoke_agent {agent.name}"
    names = {PARENT_ID: "caller"} | {span.id: span.name.removeprefix("execute_tool ") for span in found}
    assert [(names[span.id], names[span.parent]) for span in found] == [
        *((chat, "caller"), ("chat large", chat), (flow, chat)),
        *((summary, flow), ("chat small", summary), ("chat large", chat)),
    ]
    asked = named(found, "chat small")
    assert [asked.attributes[f"gen_ai.usage.{kind}_tokens"] for kind in ("input", "output")] == [10, 5]
    assert model.requests[1].headers["traceparent"] == f"00-{TRACE_ID}-{asked.id}-01"
    logged = expect(api.get("/calls", params={"agent": agent.name}))["results"]
    assert {call["skill"]: call["tokens_in"] for call in logged} == {summary: 10, flow: None}
    assert "10 in, 5 out" in open_console("viewer").get(f"/calls/{logged[0]['call_id']}").text


def test_the_tokens_of_an_unusable_answer_are_counted(api, agent, make_skill, model):
    executor = {"type": "prompt", "connection": model.connection, "model": "m", "template": "Hi"}
    skill = make_skill(executor=executor | {"output_schema": {"type": "object"}})
    model.script("Not JSON.", refusal("No."))
    assert [agent.call(skill)["status"] for _ in range(2)] == ["failed", "failed"]
    roll_up()
    [used] = [row for row in expect(api.get("/statistics/usage"))["agents"] if row["agent"] == agent.name]
    assert (used["failed"], used["tokens_in"], used["tokens_out"]) == (2, 10, 5)


@pytest.mark.parametrize("shows_content", [False, True])
def test_content_is_sent_only_if_asked_for_and_secrets_never(
    trace, api, agent, make_skill, downstream, collector, shows_content
):
    secrets = {"query": {"key": "query-secret"}, "headers": {"Authorization": "Bearer header-secret"}}
    connection = api.make_connection(f"{downstream.url}/path-secret", **secrets)
    executor = {"type": "http", "connection": connection, "path": "/cards/{card}?fixed=literal-secret"}
    skill = make_skill(executor=executor, parameters={"card": TEXT, "note": TEXT}, sensitive=["card"])
    echo = {"said": "a plain result", "echo": "6222000011112222 query-secret header-secret"}
    downstream.on("*", echo)
    spans = trace(INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=str(shows_content))
    arguments = {"card": "6222000011112222", "note": "a plain note"}
    answer = agent.call(skill, arguments, user="ann@example.com")
    downstream.on("*", echo, status=400)
    assert [answer["status"], agent.call(skill, arguments)["status"]] == ["ok", "failed"]
    assert agent.call(skill, '{"card": "6222000011112222", oops')["status"] == "rejected"

    assert len(spans()) == 5
    for hidden in ("-secret", "6222000011112222", "ann@example.com", agent.key):
        assert hidden.encode() not in collector.received
    assert [text in collector.received for text in (b"a plain note", b"a plain result")] == [shows_content] * 2


def test_neither_calls_nor_shutdown_wait_for_a_collector_that_hangs(trace, agent, query, collector, monkeypatch):
    asked, released = threading.Event(), threading.Event()
    collector.on("/v1/traces", lambda _: asked.set() or released.wait(60))
    monkeypatch.setattr(sdk, "FLUSH_S", 0.01)
    trace(BSP_MAX_QUEUE_SIZE="2", BSP_MAX_EXPORT_BATCH_SIZE="1", EXPORTER_OTLP_TIMEOUT="600")
    try:
        agent.call(query, {"id": "A1"})
        assert asked.wait(30)
        assert [agent.call(query, {"id": "A1"})["status"] for _ in range(4)] == ["ok"] * 4
        tracing.stop()
        assert len(collector.requests) == 1  # It is still holding the first export.
    finally:
        released.set()


def test_an_exporter_that_is_not_installed_is_named_and_calls_go_on(trace, agent, query, caplog):
    trace(EXPORTER_OTLP_PROTOCOL="grpc")
    assert "no exporter called otlp_proto_grpc is installed" in caplog.text
    assert agent.call(query, {"id": "A1"})["status"] == "ok"


@pytest.mark.parametrize(
    ("variables", "names"),
    [
        ({}, []),
        ({"SERVICE_NAME": "skills", "EXPORTER_OTLP_ENDPOINT": ""}, []),
        ({"EXPORTER_OTLP_TRACES_ENDPOINT": "http://collector"}, ["otlp_proto_http"]),
        ({"TRACES_EXPORTER": "otlp, console"}, ["otlp_proto_http", "console"]),
        ({"EXPORTER_OTLP_ENDPOINT": "http://collector", "SDK_DISABLED": "TRUE"}, []),
        ({"EXPORTER_OTLP_ENDPOINT": "http://collector", "TRACES_EXPORTER": "none"}, []),
    ],
)
def test_the_standard_variables_switch_it(variables, names):
    assert tracing.exporter_names({f"OTEL_{name}": value for name, value in variables.items()}) == names
