"""The one module that uses the OpenTelemetry SDK. It is imported only when tracing is on.

Parents are passed as `Trace` values. No provider or current span is ever set globally, so the libraries that would
trace themselves, with URLs and error messages in their attributes, stay silent.
"""

import asyncio
import hashlib
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import entry_points, version

from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import Span, SpanKind, StatusCode, TraceFlags
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from skills_app.core.calls.trace_context import NO_SPAN, Trace
from skills_app.core.values.jsontext import storable

Attributes = Mapping[str, str | int | None]

FLUSH_S = 5
# Spans wait in memory while the collector is away, so each attribute is bounded.
MAX_ATTRIBUTE_CHARS = 8000

_propagator = TraceContextTextMapPropagator()
_chosen_ids: ContextVar[tuple[str, str]] = ContextVar("chosen_ids", default=("", ""))


class _Ids(RandomIdGenerator):
    """Random, unless the ids of the next trace and span have been chosen."""

    def generate_trace_id(self) -> int:
        return int(_chosen_ids.get()[0] or "0", 16) or super().generate_trace_id()

    def generate_span_id(self) -> int:
        return int(_chosen_ids.get()[1] or "0", 16) or super().generate_span_id()


class OpenSpan:
    def __init__(self, span: Span, state: str) -> None:
        ids = span.get_span_context()
        self._span, self._has_failed = span, False
        self.trace = Trace(f"00-{ids.trace_id:032x}-{ids.span_id:016x}-{ids.trace_flags:02x}", state)
        """Pass this as another span's `parent`."""

    def add(self, attributes: Attributes) -> None:
        self._span.set_attributes(_sendable(attributes))

    def fail(self, kind: str) -> None:
        """Record the span's first error. Only its kind is kept, since its message may quote an argument or a secret."""
        if not self._has_failed:
            self._has_failed = True
            self.add({"error.type": kind})
            self._span.set_status(StatusCode.ERROR)


class Tracer:
    def __init__(self, exporter_names: list[str]) -> None:
        exporters = [_exporter(name) for name in exporter_names]
        release = version("agent-skills-console")
        defaults = Resource.create({"service.name": "agent-skills", "service.version": release})
        resource = defaults.merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, id_generator=_Ids(), shutdown_on_exit=False)
        for exporter in exporters:
            self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("agent-skills", release)
        capture = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").strip().lower()
        self.shows_content = capture in ("true", "span_only", "span_and_event")

    def new_trace(self) -> Trace:
        return Trace(f"00-{os.urandom(16).hex()}-{NO_SPAN}-00")

    def within(self, trace: Trace, call_id: str) -> Trace:
        """The `parent` for spans inside a call. `trace` is the one that the call came with.

        The id of the call's own span is derived from the call's id. So any worker can add children to that span,
        although the span itself is made only when the call ends.
        """
        sampling = self._provider.sampler.should_sample(_context(trace), int(trace.id, 16), "execute_tool")
        flags = trace.flags & ~TraceFlags.SAMPLED | sampling.decision.is_sampled()
        return Trace(f"00-{trace.id}-{_span_id(call_id)}-{flags:02x}", trace.state)

    @contextmanager
    def span(
        self,
        name: str,
        parent: Trace,
        attributes: Attributes,
        *,
        client: bool = False,
        call_id: str = "",
        at: float = 0,
    ) -> Iterator[OpenSpan]:
        """Open a span.

        `client` marks a request to another system. For a call's own span, give `call_id` and its start `at`.
        """
        kind, began = SpanKind.CLIENT if client else SpanKind.INTERNAL, int(at * 1e9) or None
        chosen = _chosen_ids.set((parent.id, call_id and _span_id(call_id)))
        span = self._tracer.start_span(storable(name), _context(parent), kind, _sendable(attributes), start_time=began)
        _chosen_ids.reset(chosen)
        opened = OpenSpan(span, parent.state)
        try:
            yield opened
        except BaseException as error:
            opened.fail("cancelled" if isinstance(error, asyncio.CancelledError) else type(error).__name__)
            raise
        finally:
            span.end()

    def close(self) -> None:
        """Send the waiting spans, but give up after FLUSH_S.

        The SDK would wait half a minute for a collector that is down.
        """
        flushing = threading.Thread(target=self._provider.shutdown, daemon=True)
        flushing.start()
        flushing.join(FLUSH_S)


def _exporter(name: str) -> SpanExporter:
    for found in entry_points(group="opentelemetry_traces_exporter", name=name):
        exporter: SpanExporter = found.load()()
        return exporter
    raise LookupError(f"no exporter called {name} is installed. OTLP over http/protobuf needs no other package.")


def _context(trace: Trace) -> Context:
    return _propagator.extract(trace.headers(), Context())


def _span_id(call_id: str) -> str:
    return hashlib.blake2b(call_id.encode(), digest_size=8).hexdigest()


def _sendable(attributes: Attributes) -> dict[str, str | int]:
    """Protobuf refuses a lone surrogate, and with it the whole batch of spans."""
    return {
        name: storable(value[:MAX_ATTRIBUTE_CHARS]) if isinstance(value, str) else value
        for name, value in attributes.items()
        if value is not None and value != ""
    }
