"""The addresses of the OAuth server. They answer 404 until an agent is opened to people."""

from collections.abc import Callable

from django.http import Http404, HttpRequest, HttpResponse
from django.urls import include, path
from django.utils.module_loading import import_string
from django.views.decorators.csrf import csrf_exempt

from console.shared.access import about, public
from console.shared.snapshot import fresh_snapshot
from skills_app.accounts.policy import Thing, Verb

View = Callable[..., HttpResponse]


def _lazy_view(name: str) -> View:
    """A view of `console.web.oauth`, imported on first use. A store with no agent open to people never loads it."""

    def view(request: HttpRequest, **parts: str) -> HttpResponse:
        if not fresh_snapshot().has_agent_for_people:
            raise Http404
        response: HttpResponse = import_string(f"console.web.oauth.{name}")(request, **parts)
        return response

    return view


def _client_endpoint(name: str) -> View:
    """A view that MCP clients call. It uses no session, so it needs no protection against CSRF."""
    return public(csrf_exempt(_lazy_view(f"endpoints.{name}")))


# django-oauth-toolkit looks these addresses up by their names, so the names must stay as they are.
_OAUTH = [
    path(".well-known/oauth-authorization-server", _client_endpoint("server_metadata"), name="oauth-server-metadata"),
    path(".well-known/oauth-protected-resource/mcp/agents/<name>", _client_endpoint("agent_metadata")),
    path(".well-known/oauth-protected-resource/mcp/agents/<name>/", _client_endpoint("agent_metadata")),
    path(
        "oauth/authorize",
        about(Thing.OWN_SIGN_IN, write=Verb.CHANGE)(_lazy_view("consent.authorize")),
        name="authorize",
    ),
    path("oauth/token", _client_endpoint("token"), name="token"),
    path("oauth/revoke", _client_endpoint("revoke"), name="revoke-token"),
    path("oauth/register", _client_endpoint("register"), name="dcr-register"),
    path("oauth/register/<client_id>", _client_endpoint("registration"), name="dcr-register-management"),
]

urlpatterns = [path("", include((_OAUTH, "oauth2_provider")))]
