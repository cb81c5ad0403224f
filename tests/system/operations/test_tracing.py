"""Tracing in a real server, with forked workers and a shutdown, and in a real Jaeger."""

import os
import pty
import socket
import subprocess
import sys
import termios
from contextlib import ExitStack, suppress

import httpx2
import pytest

from tests.harness import outside
from tests.harness.collector import PARENT_ID, TRACE_ID, TRACEPARENT, Collector
from tests.harness.downstream import Downstream
from tests.harness.server import ROOT
from tests.harness.services import free_port, is_listening
from tests.harness.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def call_workflow(cleanup):
    """Calls a workflow of one step on this server, and gives the names that its spans should have."""

    def call(server, **fields):
        service, agent = cleanup.enter_context(Downstream()), cleanup.enter_context(server.api.make_agent())
        service.connection = server.api.make_connection(service.url)
        step = server.api.make_skill(executor=service.executor("/stock"), allowlist=[agent.name])
        flow = server.api.make_skill(
            executor={"type": "workflow", "steps": [{"skill": step}]},
            confirmation_policy="never",
            allowlist=[agent.name],
            **fields,
        )
        answer = agent.call(flow, headers={"traceparent": TRACEPARENT})
        if answer["status"] == "running":
            wait_until(lambda: agent.get(f"/calls/{answer['call_id']}").json()["status"] == "ok")
        return [f"execute_tool {flow}", f"execute_tool {step}", "GET /stock"]

    return call


def test_workers_and_long_calls_send_their_last_spans_when_the_server_stops(start_server, call_workflow):
    with Collector() as collector:
        environ = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "600000"}
        server = start_server(environ=environ)
        names = call_workflow(server) + call_workflow(server, timeout_s=3600)
        assert collector.spans == []
        assert server.stop() == 0
        spans = collector.spans
    assert [span.name for span in spans] == names
    for flow, step, request in (spans[:3], spans[3:]):
        assert [flow.parent, step.parent, request.parent] == [PARENT_ID, flow.id, step.id]
    assert spans[0].resource["service.name"] == "agent-skills"


def test_the_sdk_is_not_imported_while_tracing_is_off(server):
    script = "import sys, console.asgi; from skills_app import tracing; tracing.start(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=server.env, capture_output=True, text=True)
    assert "agents_app.pipeline.spans" in loaded.stdout.split(), loaded.stderr
    assert "opentelemetry.sdk" not in loaded.stdout


@pytest.fixture
def jaeger(cleanup):
    """Its addresses by the names of their options. It listens only on this machine."""
    program = outside.conda_programs("jaeger") / "jaeger-all-in-one"
    options = [f"{name}.host-port" for name in ("admin.http", "http-server", "query.grpc-server", "query.http-server")]
    options += [f"collector.{name}.host-port" for name in ("grpc-server", "http-server", "zipkin")]
    options += [f"processor.{name}.server-host-port" for name in ("jaeger-binary", "jaeger-compact", "zipkin-compact")]
    with ExitStack() as reserved:
        listeners = {option: reserved.enter_context(socket.create_server(("127.0.0.1", 0))) for option in options}
        addresses = {option: f"127.0.0.1:{listener.getsockname()[1]}" for option, listener in listeners.items()}
    command = [program, *(f"--{option}={address}" for option, address in addresses.items())]
    environ = os.environ | {"JAEGER_DISABLED": "true"}  # Or it would send its own spans to the default port.
    process = cleanup.enter_context(subprocess.Popen(command, env=environ, stderr=subprocess.DEVNULL))
    cleanup.callback(process.kill)
    return addresses


def test_jaeger_shows_a_workflow_with_its_step_and_its_request(jaeger, start_server, call_workflow):
    """conda-forge's Jaeger is older than its support for OTLP, so the spans go by the Zipkin exporter."""
    [packages] = outside.python_packages("jaeger").glob("lib/*/site-packages")
    endpoint = f"http://{jaeger['collector.zipkin.host-port']}/api/v2/spans"
    environ = {"OTEL_TRACES_EXPORTER": "zipkin_json", "OTEL_EXPORTER_ZIPKIN_ENDPOINT": endpoint}
    server = start_server(environ=environ | {"PYTHONPATH": str(packages)})
    names = call_workflow(server)
    server.stop()

    def stored():
        with suppress(httpx2.TransportError):
            url = f"http://{jaeger['query.http-server.host-port']}/api/traces/{TRACE_ID}"
            traces = httpx2.get(url, trust_env=False).json()["data"]
            return traces and len(traces[0]["spans"]) == len(names) and traces[0]

    trace = wait_until(stored)
    flow, step, request = spans = sorted(trace["spans"], key=lambda span: span["startTime"])
    assert [span["operationName"] for span in spans] == names
    assert [span["references"][0]["spanID"] for span in spans] == [PARENT_ID, flow["spanID"], step["spanID"]]
    assert {tag["key"]: tag["value"] for tag in flow["tags"]}["gen_ai.operation.name"] == "execute_tool"
    assert trace["processes"][request["processID"]]["serviceName"] == "agent-skills"


@pytest.fixture
def otel_tui(cleanup):
    """A viewer for the terminal, which has the OpenTelemetry Collector inside. Gives its address and what it drew."""
    port, (screen, terminal) = free_port(), pty.openpty()
    termios.tcsetwinsize(terminal, (50, 400))
    options = ["--host=127.0.0.1", f"--http={port}", f"--grpc={free_port()}", "--disable-internal-metrics"]
    # `setsid --ctty` makes this terminal the program's own.
    command = ["setsid", "--ctty", outside.conda_programs("otel-tui") / "otel-tui", *options]
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    process = cleanup.enter_context(subprocess.Popen(command, env=os.environ | {"TERM": "xterm"}, **streams))
    cleanup.callback(process.kill)
    cleanup.callback(os.close, screen)
    os.close(terminal)
    os.set_blocking(screen, False)
    drawn = bytearray()

    def read_screen():
        with suppress(BlockingIOError):
            drawn.extend(os.read(screen, 1 << 16))
        return drawn.decode(errors="replace")

    wait_until(lambda: read_screen() and is_listening(port))
    return f"http://127.0.0.1:{port}", read_screen


def test_a_real_collector_takes_the_spans_over_otlp(otel_tui, start_server, call_workflow):
    url, read_screen = otel_tui
    server = start_server(environ={"OTEL_EXPORTER_OTLP_ENDPOINT": url})
    workflow = call_workflow(server)[0].removeprefix("execute_tool ")
    server.stop()
    wait_until(lambda: workflow in read_screen())
    assert "agent-skills" in read_screen()
