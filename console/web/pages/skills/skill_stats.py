"""The part of a skill's page that compares its versions on real traffic."""

from __future__ import annotations

from typing import TYPE_CHECKING

from django.http import HttpRequest, HttpResponse
from django.urls import path

from agents_app.call_log.statistics import periods, selectors
from agents_app.picks.selectors import picks_by_version
from agents_app.releases.selectors import get_rollout
from console.shared.access import about, actor
from console.web.display.labels import PERIODS
from console.web.responses import render
from skills_app.accounts.policy import Thing
from skills_app.core.statistics.figures import Figures
from skills_app.skills.selectors import get_skill

if TYPE_CHECKING:
    from skills_app.models import Version

MAX_VERSIONS = 50
_CHOICES: tuple[periods.Period, ...] = ("24h", "7d", "30d")


@about(Thing.CALL)
def skill_stats(request: HttpRequest, name: str) -> HttpResponse:
    skill = get_skill(actor(request), name)
    period = next((choice for choice in _CHOICES if choice == request.GET.get("period")), None)
    since = periods.start_of(period) if period else None
    rows = selectors.versions_with_figures(actor(request), skill, since, MAX_VERSIONS)
    context = {
        "skill": skill,
        "rollout": get_rollout(actor(request), skill),
        "period": period,
        "since": since,
        "periods": [(choice, PERIODS[choice]) for choice in _CHOICES],
        "rows": rows,
        "picks": picks_by_version(actor(request), skill),
        "pair": _versions_to_compare(request, rows),
        "mistakes": selectors.mistakes(actor(request), skill.name, limit=8),
    }
    return render(request, "statistics/versions.html", context)


def _versions_to_compare(request: HttpRequest, rows: list[tuple[Version, Figures]]) -> list[tuple[Version, Figures]]:
    """The two versions to compare: those asked for, or the newest two."""
    if len(rows) < 2:
        return []
    numbered = {str(row[0].number): row for row in rows}
    return [numbered.get(request.GET.get("from", ""), rows[1]), numbered.get(request.GET.get("to", ""), rows[0])]


urlpatterns = [path("skills/<name>/statistics", skill_stats, name="skill-stats")]
