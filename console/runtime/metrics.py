"""Prometheus metrics. They are read from the store, so every worker of every node gives the same answer."""

import hmac
from collections.abc import Iterable, Iterator
from itertools import accumulate

from django.conf import settings
from django.db.models import Count
from django.utils import timezone
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from agents_app import database
from agents_app.call_log import calls
from agents_app.models import Heartbeat, Rollout
from agents_app.models.rollups import ALL_SKILLS, Total
from skills_app.core.errors import Unavailable
from skills_app.core.statistics.figures import OUTCOMES
from skills_app.core.statistics.latency import EDGES_MS
from skills_app.models import Skill

# What follows a metric's name on its line, such as labels, and its value. No skill's name needs escaping.
Sample = tuple[str, float]

# An unknown outcome may be replaced by the true one, and a counter must never fall.
_SETTLED = [outcome for outcome in OUTCOMES if outcome != "unknown"]


async def metrics(request: Request) -> PlainTextResponse:
    if not settings.METRICS_TOKEN:
        return PlainTextResponse("Metrics are off. Set AGENT_SKILLS_METRICS_TOKEN.\n", 404)
    given = request.headers.get("authorization", "")
    if not hmac.compare_digest(given.encode(), f"Bearer {settings.METRICS_TOKEN}".encode()):
        return PlainTextResponse("Send the metrics token as a bearer token.\n", 401, {"WWW-Authenticate": "Bearer"})
    try:
        lines, up = await database.in_thread(lambda: [*_calls(), *_durations(), *_state()]), 1
    except Unavailable:
        lines, up = [], 0
    lines += _family("database_up", "gauge", "Whether Postgres answered.", [("", up)])
    return PlainTextResponse("\n".join([*lines, ""]), media_type="text/plain; version=0.0.4")


def _family(name: str, kind: str, meaning: str, samples: Iterable[Sample]) -> list[str]:
    name = f"agent_skills_{name}"
    return [f"# HELP {name} {meaning}", f"# TYPE {name} {kind}", *(f"{name}{rest} {value}" for rest, value in samples)]


def _calls() -> Iterator[str]:
    rows = Total.objects.exclude(skill=ALL_SKILLS).values_list("skill", "version", *OUTCOMES)
    versions = [(f'skill="{s}",version="{v}"', dict(zip(OUTCOMES, sums, strict=True))) for s, v, *sums in rows]
    settled = ((f'{{{labels},status="{s}"}}', row[s]) for labels, row in versions for s in _SETTLED)
    unknown = ((f"{{{labels}}}", row["unknown"]) for labels, row in versions)
    yield from _family("calls_total", "counter", "Calls that have ended.", settled)
    yield from _family("calls_unknown", "gauge", "Actions whose outcome is still unknown.", unknown)


def _durations() -> list[str]:
    latency = Total.objects.filter(skill=ALL_SKILLS).values_list("latency", flat=True).first()
    counts = list(accumulate(latency or [0] * len(EDGES_MS)))
    bounds = [*(edge / 1000 for edge in EDGES_MS[1:]), "+Inf"]
    buckets = [(f'_bucket{{le="{bound}"}}', count) for bound, count in zip(bounds, counts, strict=True)]
    return _family("call_duration_seconds", "histogram", "How long calls ran.", [*buckets, ("_count", counts[-1])])


def _state() -> Iterator[str]:
    switches = Skill.objects.filter(archived=False).values_list("enabled").annotate(Count("id"))
    rollouts = Rollout.objects.values_list("skill__name", "version__number", "percent")
    beats = Heartbeat.objects.values_list("at", flat=True)
    gauges: dict[str, tuple[str, list[Sample]]] = {
        "skills": ("Skills that are not archived.", [(f'{{enabled="{str(on).lower()}"}}', n) for on, n in switches]),
        "rollout_percent": ("Running rollouts.", [(f'{{skill="{s}",version="{v}"}}', p) for s, v, p in rollouts]),
        "calls_awaiting_confirmation": ("Calls that wait for a person.", [("", calls.waiting().count())]),
        "heartbeat_age_seconds": (
            "Time since the background jobs last ran.",
            [("", round((timezone.now() - at).total_seconds(), 1)) for at in beats],
        ),
    }
    for name, (meaning, samples) in gauges.items():
        yield from _family(name, "gauge", meaning, samples)


routes = [Route("/metrics", metrics)]
