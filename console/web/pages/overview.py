"""The first page: what needs attention, then how calls are going."""

from django.http import HttpRequest, HttpResponse
from django.urls import path

from agents_app.call_log import statistics
from agents_app.call_log.attention import attention, first_steps
from console.shared.access import about
from console.web.display.labels import PERIODS
from console.web.responses import render
from skills_app.accounts.policy import Thing


@about(Thing.CALL)
def overview(request: HttpRequest) -> HttpResponse:
    context: dict[str, object] = {"attention": attention()}
    if steps := first_steps():
        return render(request, "overview/first_steps.html", context | {"done": steps})
    period = next((name for name in statistics.PERIODS if name == request.GET.get("period")), None) or _usual_period()
    timeline = statistics.timeline(period)
    context |= {"period": period, "periods": PERIODS.items(), "timeline": timeline, "total": timeline.total()}
    return render(request, "overview/overview.html", context)


def _usual_period() -> statistics.Period:
    """A day, unless the store's first calls would be lost at the edge of its chart."""
    first = statistics.first_counted()
    return "24h" if first and first < statistics.hours_ago(1) else "1h"


urlpatterns = [path("", overview, name="overview")]
