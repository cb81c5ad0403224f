"""The first page: what needs attention, then how calls are going."""

from django.http import HttpRequest, HttpResponse
from django.urls import path

from agents_app.call_log.statistics import periods, selectors
from agents_app.call_log.statistics.usage_selectors import shares
from agents_app.overview.selectors import attention, first_steps
from console.shared.access import about, actor
from console.web.display.labels import PERIODS
from console.web.responses import render
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing


@about(Thing.CALL)
def overview(request: HttpRequest) -> HttpResponse:
    who = actor(request)
    context: dict[str, object] = {"attention": attention(who)}
    if steps := first_steps(who):
        return render(request, "overview/first_steps.html", context | {"done": steps})
    period = next((name for name in periods.PERIODS if name == request.GET.get("period")), None) or _default_period(who)
    timeline = selectors.timeline(who, period)
    context |= {"period": period, "periods": PERIODS.items(), "timeline": timeline, "total": timeline.total()}
    context["shares"] = shares(who, period)
    return render(request, "overview/overview.html", context)


def _default_period(who: Actor) -> periods.Period:
    """The last day. In a store whose first call is under an hour old, the last hour, so that the chart is not empty."""
    first = selectors.first_counted(who)
    return "24h" if first and first < periods.hours_ago(1) else "1h"


urlpatterns = [path("", overview, name="overview")]
