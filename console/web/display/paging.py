"""Splits a list into pages. It reads one extra row to see whether more follow, and never counts the list."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from django.http import HttpRequest

from console.web.responses import whole_number

if TYPE_CHECKING:
    from django.db.models import QuerySet


@dataclass(frozen=True)
class Page:
    rows: list[Any]
    previous: str | None
    next: str | None


def paginate(request: HttpRequest, items: QuerySet[Any, Any] | Sequence[Any], size: int = 50) -> Page:
    number = whole_number(request.GET.get("page")) or 1
    rows = list(items[(number - 1) * size : number * size + 1])
    return Page(
        rows[:size],
        previous=_link(request, number - 1) if number > 1 else None,
        next=_link(request, number + 1) if len(rows) > size else None,
    )


def _link(request: HttpRequest, number: int) -> str:
    query = request.GET.copy()
    query["page"] = str(number)
    return f"?{query.urlencode()}"
