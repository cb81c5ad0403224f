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


def _late(name: str) -> View:
    """A view of `console.web.oauth`, imported when it is first needed, so that other stores never load it."""

    def view(request: HttpRequest, **parts: str) -> HttpResponse:
        if not fresh_snapshot().has_agent_for_people:
            raise Http404
        response: HttpResponse = import_string(f"console.web.oauth.{name}")(request, **parts)
        return response

    return view


def _for_clients(name: str) -> View:
    """These use no session, so there is no request to forge."""
    return public(csrf_exempt(_late(f"endpoints.{name}")))


# The library finds these by their names.
_OAUTH = [
    path(".well-known/oauth-authorization-server", _for_clients("server_metadata"), name="oauth-server-metadata"),
    path(".well-known/oauth-protected-resource/mcp/agents/<name>", _for_clients("agent_metadata")),
    path(".well-known/oauth-protected-resource/mcp/agents/<name>/", _for_clients("agent_metadata")),
    path("oauth/authorize", about(Thing.OWN_SIGN_IN, write=Verb.CHANGE)(_late("consent.authorize")), name="authorize"),
    path("oauth/token", _for_clients("token"), name="token"),
    path("oauth/revoke", _for_clients("revoke"), name="revoke-token"),
    path("oauth/register", _for_clients("register"), name="dcr-register"),
    path("oauth/register/<client_id>", _for_clients("registration"), name="dcr-register-management"),
]

urlpatterns = [path("", include((_OAUTH, "oauth2_provider")))]
