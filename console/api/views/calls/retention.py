"""How long calls are kept, and erasing one end user."""

from dataclasses import asdict

from django.urls import path
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.call_log.retention import erasure, pruning, selectors
from console.api.base import body, describe
from console.shared.access import about, actor
from skills_app.accounts.policy import Thing, Verb


class Erasure(erasure.EndUser):
    dry_run: bool = False


@about(Thing.RETENTION, write=Verb.CHANGE)
@describe("GET", "Read the retention", details="`days`, `oldest_call`, the log's `bytes`, and its `forecast`.")
@describe("PUT", "Set the retention", body=pruning.Retention, details="Older calls start to go within the hour.")
@api_view(["GET", "PUT"])
def log_retention(request: Request) -> Response:
    who = actor(request)
    if request.method == "PUT":
        pruning.set_days(who, pruning.Retention.parse(body(request)))
    disk = selectors.disk_use(who)
    return Response(
        {
            "days": selectors.retention_days(who),
            "oldest_call": selectors.oldest_call(who),
            **(asdict(disk) if disk else {}),
        }
    )


@about(Thing.CALL, read=Verb.ERASE, write=Verb.ERASE)
@describe("POST", "Erase an end user", body=Erasure, answer=erasure.Traces, details="`dry_run` only counts.")
@api_view(["POST"])
def erasures(request: Request) -> Response:
    wanted = Erasure.parse(body(request))
    found = selectors.traces_of(actor(request), wanted) if wanted.dry_run else erasure.erase(actor(request), wanted)
    return Response(found.model_dump())


urlpatterns = [path("retention", log_retention), path("erasures", erasures)]
