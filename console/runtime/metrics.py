"""Prometheus metrics. They are read from the store, so every worker of every node gives the same answer."""

import hmac
from collections.abc import Iterable, Iterator
from itertools import accumulate

from django.conf import settings
from django.utils import timezone
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from agents_app import database
from agents_app.call_log.statistics import selectors
from agents_app.call_log.statistics.selectors import Totals
from agents_app.call_log.statistics.usage_selectors import UsageTotals, usage_totals
from skills_app.accounts.actor import SYSTEM
from skills_app.core.errors import Unavailable
from skills_app.core.statistics.figures import OUTCOMES
from skills_app.core.statistics.latency import EDGES_MS

# One line of a metric: the text after its name, such as its labels, and its value. Our names need no escaping in a
# label.
Sample = tuple[str, float]

# A Prometheus counter must never fall, but the number of unknown calls falls as they are settled. So that outcome is a
# gauge, and these others are counters.
_SETTLED = [outcome for outcome in OUTCOMES if outcome != "unknown"]


async def metrics(request: Request) -> PlainTextResponse:
    if not settings.METRICS_TOKEN:
        return PlainTextResponse("Metrics are off. Set AGENT_SKILLS_METRICS_TOKEN.\n", 404)
    given = request.headers.get("authorization", "")
    if not hmac.compare_digest(given.encode(), f"Bearer {settings.METRICS_TOKEN}".encode()):
        return PlainTextResponse("Send the metrics token as a bearer token.\n", 401, {"WWW-Authenticate": "Bearer"})
    try:
        lines, up = await database.in_thread(_read_store), 1
    except Unavailable:
        lines, up = [], 0
    lines += _family("database_up", "gauge", "Whether Postgres answered.", [("", up)])
    return PlainTextResponse("\n".join([*lines, ""]), media_type="text/plain; version=0.0.4")


def _read_store() -> list[str]:
    totals, usage = selectors.totals(SYSTEM), usage_totals(SYSTEM)
    return [*_calls(totals, usage), *_tokens(usage), *_durations(totals, usage), *_state(totals)]


def _family(name: str, kind: str, meaning: str, samples: Iterable[Sample]) -> list[str]:
    name = f"agent_skills_{name}"
    return [f"# HELP {name} {meaning}", f"# TYPE {name} {kind}", *(f"{name}{rest} {value}" for rest, value in samples)]


def _calls(totals: Totals, usage: UsageTotals) -> Iterator[str]:
    """Calls are counted by skill and, separately, by agent. A series for each pair would be too many."""
    versions = [(f'skill="{skill}",version="{number}"', counts) for (skill, number), counts in totals.outcomes.items()]
    agents = [(f'agent="{agent}",team="{team}"', counts) for (agent, team), counts in usage.outcomes.items()]
    for name, rows in (("calls", versions), ("agent_calls", agents)):
        settled = ((f'{{{labels},status="{s}"}}', row[s]) for labels, row in rows for s in _SETTLED)
        unknown = ((f"{{{labels}}}", row["unknown"]) for labels, row in rows)
        yield from _family(f"{name}_total", "counter", "Calls that have ended.", settled)
        yield from _family(f"{name}_unknown", "gauge", "Actions whose outcome is still unknown.", unknown)
    owners = [(f'{{skill="{skill}",team="{team}"}}', 1) for skill, team in usage.teams_of_skills.items()]
    yield from _family("skill_info", "gauge", "The team of each skill.", owners)


def _tokens(usage: UsageTotals) -> list[str]:
    samples = [
        (f'{{agent="{row.agent}",team="{row.team}",skill="{row.skill}",purpose="{row.purpose}",type="{kind}"}}', count)
        for row in usage.tokens
        for kind, count in (("input", row.tokens_in), ("output", row.tokens_out))
    ]
    return _family("model_tokens_total", "counter", "Tokens that models read and wrote, by their own count.", samples)


def _durations(totals: Totals, usage: UsageTotals) -> list[str]:
    counts = list(accumulate(totals.latency))
    bounds = [*(edge / 1000 for edge in EDGES_MS[1:]), "+Inf"]
    buckets = [(f'_bucket{{le="{bound}"}}', count) for bound, count in zip(bounds, counts, strict=True)]
    samples = [*buckets, ("_sum", usage.duration_s), ("_count", counts[-1])]
    return _family("call_duration_seconds", "histogram", "How long calls ran.", samples)


def _state(totals: Totals) -> Iterator[str]:
    switches, rollouts = totals.skills.items(), totals.rollouts
    beats = [totals.last_heartbeat] if totals.last_heartbeat else []
    gauges: dict[str, tuple[str, list[Sample]]] = {
        "skills": ("Skills that are not archived.", [(f'{{enabled="{str(on).lower()}"}}', n) for on, n in switches]),
        "rollout_percent": ("Running rollouts.", [(f'{{skill="{s}",version="{v}"}}', p) for s, v, p in rollouts]),
        "calls_awaiting_confirmation": ("Calls that wait for a person.", [("", totals.held)]),
        "heartbeat_age_seconds": (
            "Time since the background jobs last ran.",
            [("", round((timezone.now() - at).total_seconds(), 1)) for at in beats],
        ),
    }
    for name, (meaning, samples) in gauges.items():
        yield from _family(name, "gauge", meaning, samples)


routes = [Route("/metrics", metrics)]
