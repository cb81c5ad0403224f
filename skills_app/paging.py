"""Reading a long list one page at a time."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from skills_app.core.errors import Invalid
from skills_app.core.text import Text


def page_after(rows: QuerySet[Any], order: str, after: str, limit: int) -> tuple[list[Any], object]:
    """The rows that follow the cursor `after`, and the next page's cursor, which is None on the last page.

    `order` is a unique column, such as "name" or "-id". A cursor is that column's value in the last row of a page,
    so rows that are added between two requests never make a row appear twice or go missing.
    """
    column = order.removeprefix("-")
    try:
        if after:
            rows = rows.filter(**{f"{column}__{'gt' if column == order else 'lt'}": after})
    except (ValueError, ValidationError):
        raise Invalid.about("after", Text("This is not a cursor from `next`.")) from None
    found = list(rows.order_by(order)[: limit + 1])
    return found[:limit], getattr(found[limit - 1], column) if len(found) > limit else None
