"""The two addresses of single sign-on. They exist only when a provider is configured."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_GET, require_POST

from console.shared.access import public


@public
@require_POST
def start(request: HttpRequest) -> HttpResponse:
    return _through_allauth(request, "login")


@public
@require_GET
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    return _through_allauth(request, "callback")


def _through_allauth(request: HttpRequest, step: str) -> HttpResponse:
    # Imported late, so that a store without a provider never loads an OAuth client.
    from allauth.socialaccount.providers.openid_connect import views

    from console.web.oidc import failed

    try:
        response: HttpResponse = getattr(views, step)(request, settings.OIDC_ISSUER)
    except (OSError, KeyError) as error:  # The provider is down, or its answer lacks a required field.
        return failed(request, repr(error))
    return response


urlpatterns = (
    [
        path("sign-in/oidc", start, name="oidc-sign-in"),
        path("sign-in/oidc/callback", callback, {"provider_id": settings.OIDC_ISSUER}, name="openid_connect_callback"),
    ]
    if settings.OIDC_ISSUER
    else []
)
