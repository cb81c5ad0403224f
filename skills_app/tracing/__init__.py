"""OpenTelemetry spans. Unless the standard variables ask for them, `tracer` is None and the SDK is never imported."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from skills_app.core.calls.vocabulary import Caller
    from skills_app.core.connections.unsealed import UnsealedConnection
    from skills_app.tracing.sdk import Attributes, Tracer

logger = logging.getLogger(__name__)

tracer: Tracer | None = None


def start() -> None:
    """Call it in the process that makes the spans, since they are sent by a thread."""
    global tracer
    if names := exporter_names(os.environ):
        try:
            from skills_app.tracing.sdk import Tracer

            tracer = Tracer(names)
        except Exception as error:  # Calls matter more than their spans.
            logger.error("Tracing is off, because the OTEL_* variables cannot be followed: %s", error)


def stop() -> None:
    """Send the spans that still wait. This blocks for a few seconds at most."""
    global tracer
    stopping, tracer = tracer, None
    if stopping:
        stopping.close()


def origin(caller: Caller) -> Attributes:
    """The attributes that say who called. The end user is left out, since an erasure cannot reach a collector."""
    return {"gen_ai.agent.name": caller.agent, "gen_ai.conversation.id": caller.conversation}


def destination(connection: UnsealedConnection) -> Attributes:
    """The attributes that say where a request went. The URL's path is left out, as some services put a secret in it."""
    url = urlsplit(connection.url)
    port = url.port or {"http": 80, "https": 443}.get(url.scheme)
    return {"agent_skills.connection": connection.name, "server.address": url.hostname, "server.port": port}


def exporter_names(environ: Mapping[str, str]) -> list[str]:
    """The exporters that the variables ask for, by the names of their entry points."""

    def setting(name: str) -> str:
        return environ.get(f"OTEL_{name}", "").strip().lower()

    def otlp(name: str) -> str:
        return setting(f"EXPORTER_OTLP_TRACES_{name}") or setting(f"EXPORTER_OTLP_{name}")

    names = [name.strip() for name in (setting("TRACES_EXPORTER") or (otlp("ENDPOINT") and "otlp")).split(",")]
    if setting("SDK_DISABLED") == "true" or "none" in names:
        return []
    protocol = otlp("PROTOCOL") or "http/protobuf"
    by_protocol = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc", "http/json": "otlp_json_http"}
    return [by_protocol.get(protocol, protocol) if name == "otlp" else name for name in names if name]
