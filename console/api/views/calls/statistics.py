"""Figures about calls, and what needs attention."""

from dataclasses import asdict

from django.urls import path
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.call_log.statistics import periods, selectors
from agents_app.call_log.statistics.usage_selectors import shares
from agents_app.overview.selectors import attention
from agents_app.picks.selectors import picks_by_version
from console.api.base import Query, describe, query
from console.shared.access import about, actor
from skills_app.accounts.policy import Thing
from skills_app.skills.selectors import get_skill


class TimelineQuery(Query):
    period: periods.Period = "24h"


class VersionsQuery(Query):
    period: periods.Period | None = None


@about(Thing.CALL)
@describe("GET", "Calls over time", query=TimelineQuery, details="Figures for the `total` and for each of the `slots`.")
@api_view(["GET"])
def all_calls(request: Request) -> Response:
    timeline = selectors.timeline(actor(request), query(request, TimelineQuery).period)
    slots = [{"start": slot.start} | slot.figures.body() for slot in timeline.slots]
    return Response({"total": timeline.total().body(), "slots": slots})


@about(Thing.CALL)
@describe(
    "GET",
    "Calls and model tokens by agent and team",
    query=TimelineQuery,
    details="Counts `since` a whole hour or day, for each of the `agents` and `teams`, and the `tokens` by purpose. "
    "The team `null` stands for the other teams whose agents called your skills.",
)
@api_view(["GET"])
def usage(request: Request) -> Response:
    found = shares(actor(request), query(request, TimelineQuery).period)
    tokens = {name: {"tokens_in": used.input, "tokens_out": used.output} for name, used in found.tokens.items()}
    return Response(
        {
            "since": found.since,
            "agents": [{"agent": share.name} | share.body() for share in found.agents],
            "teams": [{"team": share.name} | share.body() for share in found.teams],
            "tokens": tokens,
        }
    )


@about(Thing.CALL)
@describe(
    "GET",
    "A skill's calls by version",
    query=VersionsQuery,
    details="Figures for each of the `versions`, over all time by default, and the `mistakes` by parameter. "
    "`picks` has the subjects who were ever offered each version, and the share of them who called it.",
)
@api_view(["GET"])
def one_skill(request: Request, name: str) -> Response:
    skill, period = get_skill(actor(request), name), query(request, VersionsQuery).period
    versions = selectors.by_version(actor(request), skill.name, periods.start_of(period) if period else None)
    mistakes = selectors.mistakes(actor(request), skill.name)
    picks = picks_by_version(actor(request), skill)
    columns = ("version", "parameter", "rejected", "needs_input", "repaired")
    return Response(
        {
            "versions": [{"version": number} | figures.body() for number, figures in versions.items()],
            "picks": [{"version": number} | asdict(counted) for number, counted in picks.items()],
            "mistakes": [{name: getattr(row, name) for name in columns} for row in mistakes],
        }
    )


@about(Thing.CALL)
@describe("GET", "What needs attention", details="As on the overview. Counts of calls stop at 1,000.")
@api_view(["GET"])
def needs_attention(request: Request) -> Response:
    found = attention(actor(request))
    return Response(
        {
            "worker_stopped": found.worker_stopped,
            "failing": [*(each.alert.skill.name for each in found.alerts), *found.failing],
            "guard_rollbacks": [record.skill for record in found.guard_rollbacks],
            "unknown_actions": found.unknown_actions,
            "disputed_actions": found.disputed_actions,
            "approvals": found.approvals,
            "upstream_changes": found.upstream_changes,
            "rollouts": [rollout.skill.name for rollout in found.rollouts],
        }
    )


urlpatterns = [
    path("statistics", all_calls),
    path("statistics/usage", usage),
    path("skills/<name>/statistics", one_skill),
    path("attention", needs_attention),
]
