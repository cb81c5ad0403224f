"""A stand-in for an OpenTelemetry collector, which takes OTLP over HTTP."""

from types import SimpleNamespace

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tests.harness.downstream import Downstream

TRACE_ID, PARENT_ID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
TRACEPARENT = f"00-{TRACE_ID}-{PARENT_ID}-01"


class Collector(Downstream):
    def __init__(self):
        super().__init__()
        self.on("/v1/traces", lambda _: web.Response(content_type="application/x-protobuf"))

    @property
    def received(self):
        return b"".join(request.body for request in self.requests)

    @property
    def spans(self):
        """In the order in which they began."""
        exports = [ExportTraceServiceRequest.FromString(request.body) for request in self.requests]
        sources = [source for export in exports for source in export.resource_spans]
        found = [_plain(span, each.resource) for each in sources for scope in each.scope_spans for span in scope.spans]
        return sorted(found, key=lambda span: span.start)


def _plain(span, resource):
    return SimpleNamespace(
        name=span.name,
        id=span.span_id.hex(),
        parent=span.parent_span_id.hex(),
        trace=span.trace_id.hex(),
        state=span.trace_state,
        kind=Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
        failed=span.status.code == Status.STATUS_CODE_ERROR,
        start=span.start_time_unix_nano,
        end=span.end_time_unix_nano,
        attributes=_values(span.attributes),
        resource=_values(resource.attributes),
    )


def _values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}
