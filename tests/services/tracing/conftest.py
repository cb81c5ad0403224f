import pytest

from skills_app import tracing
from tests.harness.collector import Collector


@pytest.fixture
def collector():
    with Collector() as running:
        yield running


@pytest.fixture
def trace(collector, monkeypatch):
    """Turns tracing on, with these further `OTEL_*` variables. It gives a function that ends it and gives the spans."""

    def start(**variables):
        for name, value in {"EXPORTER_OTLP_ENDPOINT": collector.url, **variables}.items():
            monkeypatch.setenv(f"OTEL_{name}", value)
        tracing.start()
        return lambda: tracing.stop() or collector.spans

    yield start
    tracing.stop()
