"""The same workflow with and without spans."""

from bench.timing import median_ms
from tests.harness.collector import TRACEPARENT
from tests.harness.waiting import unique, wait_until


def workflow_ms(store, steps):
    step = store.skill(store.system.executor(), name=unique(f"step_of_{steps}"))
    flow = store.skill({"type": "workflow", "steps": [{"skill": step}] * steps})

    def call():
        assert store.agent.call(flow, user=unique("user"), headers={"traceparent": TRACEPARENT})["status"] == "ok"

    return median_ms(call, 20, warm_up=3)


def tracing_off(store, steps):
    """steps of a workflow"""
    yield "A call with tracing off, REST", workflow_ms(store, steps)


def tracing_on(store, steps):
    """steps of a workflow"""
    server, collector = store.server, store.collector
    if "OTEL_EXPORTER_OTLP_ENDPOINT" not in server.env:
        server.stop()
        server.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "500"}
        server.start()
    yield "A call with tracing on, REST", workflow_ms(store, steps)
    wait_until(lambda: sum(f"step_of_{steps}_" in span.name for span in collector.spans) == (20 + 3) * steps)
