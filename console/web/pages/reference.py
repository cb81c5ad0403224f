"""The API reference, drawn from the OpenAPI document with no script."""

from django.http import HttpRequest, HttpResponse
from django.urls import path

from console.shared.access import about
from console.shared.openapi.reference import sections
from console.web.responses import render
from skills_app.accounts.policy import Thing


@about(Thing.OWN_ACCOUNT)
def reference(request: HttpRequest) -> HttpResponse:
    management = request.GET.get("api") == "management"
    return render(request, "reference/page.html", {"management": management, "sections": sections(management).items()})


urlpatterns = [path("api-docs", reference, name="api-docs")]
