"""What a program is told when its write waits for review."""

from typing import Any

from django.conf import settings
from pydantic import BaseModel


class WaitingRequest(BaseModel):
    id: int
    status: str = "waiting"
    url: str


class HeldForReview(BaseModel):
    """The write needs review. Nothing has changed yet."""

    change_request: WaitingRequest


def page_of(request_id: int) -> str:
    return f"{settings.PUBLIC_URL.rstrip('/')}/approvals/changes/{request_id}"


def waiting_answer(request_id: int) -> dict[str, Any]:
    return HeldForReview(change_request=WaitingRequest(id=request_id, url=page_of(request_id))).model_dump()


def with_waiting_request(report: dict[str, Any]) -> dict[str, Any]:
    """In the report of an apply, replace the id of the change request, if there is one, with its id, status and URL."""
    return report | waiting_answer(report["change_request"]) if report["change_request"] else report
