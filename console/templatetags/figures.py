"""Numbers about calls, and the charts made of them."""

from typing import Any

from django import template

from agents_app.call_log.search import MAX_COUNTED
from agents_app.call_log.statistics.selectors import Timeline
from console.web.display import charts

register = template.Library()


@register.filter
def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "\N{EN DASH}"
    if milliseconds < 999.5:
        return f"{milliseconds:.1f}".removesuffix(".0") + " ms" if milliseconds < 10 else f"{milliseconds:.0f} ms"
    return f"{milliseconds / 1000:.1f}".removesuffix(".0") + " s"


@register.filter
def capped(count: int) -> str:
    return f"{count:,}+" if count >= MAX_COUNTED else str(count)


@register.inclusion_tag("statistics/charts.html")
def timeline_charts(timeline: Timeline) -> dict[str, Any]:
    figures = [slot.figures for slot in timeline.slots]
    return {
        "timeline": timeline,
        "calls": charts.calls(figures),
        "success": charts.success(figures),
        "latency": charts.latency(figures),
    }
