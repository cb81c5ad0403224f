"""The geometry of the charts. Templates draw it as SVG, stretched to whatever width there is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from skills_app.core.statistics.figures import Figures

# In the SVG's coordinates, each time slot is one unit wide, and the plot is HEIGHT units tall.
HEIGHT = 100


@dataclass(frozen=True)
class Shape:
    css: str
    path: str


@dataclass(frozen=True)
class Chart:
    top: float
    bottom: float = 0
    shapes: list[Shape] = field(default_factory=list)

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    def y(self, value: float) -> float:
        return round(HEIGHT * (self.top - value) / (self.top - self.bottom), 2)

    def draw_bars(self, layers: dict[str, Sequence[int]]) -> None:
        for position, (css, values) in enumerate(layers.items()):
            floors = [sum(below[x] for below in list(layers.values())[:position]) for x in range(len(values))]
            bars = (
                f"M{x}.14 {self.y(floor)}V{self.y(floor + value)}h.72V{self.y(floor)}z"
                for x, (floor, value) in enumerate(zip(floors, values, strict=True))
                if value
            )
            self.shapes.append(Shape(f"bars {css}", "".join(bars)))

    def draw_line(self, css: str, values: Sequence[float | None]) -> None:
        """A slot without calls leaves a gap in the line. A point between two gaps is drawn as a dot."""
        points = {x: f"{x}.5 {self.y(value)}" for x, value in enumerate(values) if value is not None}
        line = (f"{'L' if x - 1 in points else 'M'}{point}" for x, point in points.items())
        dots = (f"M{point}h0" for x, point in points.items() if x - 1 not in points and x + 1 not in points)
        self.shapes.extend([Shape(f"line {css}", "".join(line)), Shape(f"line dots {css}", "".join(dots))])


def round_top(largest: float) -> float:
    """The top of an axis: the smallest round number that is at least `largest`, and whose half is also round."""
    scale = 10 ** math.floor(math.log10(max(largest, 2)))
    return next(step * scale for step in (2, 4, 6, 8, 10) if step * scale >= largest)


def calls(slots: Sequence[Figures]) -> Chart:
    chart = Chart(round_top(max(slot.calls for slot in slots)))
    chart.draw_bars(
        {
            "ok": [slot.ok for slot in slots],
            "other": [slot.needs_input + slot.declined for slot in slots],
            "rejected": [slot.rejected for slot in slots],
            "failed": [slot.errors for slot in slots],
        }
    )
    return chart


def success(slots: Sequence[Figures]) -> Chart:
    rates = [slot.success_rate for slot in slots]
    lowest = min((rate for rate in rates if rate is not None), default=0)
    chart = Chart(top=1, bottom=next(bottom for bottom in (0.9, 0.8, 0.5, 0) if bottom <= lowest))
    chart.draw_line("success", rates)
    return chart


def latency(slots: Sequence[Figures]) -> Chart:
    slow = [slot.p95_ms for slot in slots]
    chart = Chart(round_top(max(value or 0 for value in slow)))
    chart.draw_line("p95", slow)
    chart.draw_line("p50", [slot.p50_ms for slot in slots])
    return chart
