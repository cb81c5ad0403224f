"""What an MCP client talks to: discovery, registration and tokens. The views are django-oauth-toolkit's."""

from collections.abc import Callable
from urllib.parse import quote

from django.contrib.auth.models import AnonymousUser
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_POST
from oauth2_provider import views

from agents_app.agents.sign_in import addresses, clients
from console.shared.snapshot import fresh_snapshot
from skills_app.core.errors import Invalid
from skills_app.core.values import jsontext

server_metadata = views.OAuthServerMetadataView.as_view()
# A registration can be read, but not changed: people have consented to the name and addresses in it.
registration = views.DynamicClientRegistrationManagementView.as_view(http_method_names=["get"])

_token = views.TokenView.as_view()
_revoke = views.RevokeTokenView.as_view()
_register = views.DynamicClientRegistrationView.as_view()


def own_origin(request: HttpRequest) -> str:
    return addresses.origin(request.scheme or "http", request.get_host())


class _AgentMetadata(views.OAuthProtectedResourceMetadataView):
    def get_resource(self, request: HttpRequest) -> str:
        return own_origin(request) + quote(request.path.removeprefix(addresses.METADATA_PREFIX))


def agent_metadata(request: HttpRequest, name: str) -> HttpResponse:
    agent = fresh_snapshot().agents.get(name)
    if not agent or not agent.is_open_to_people:
        raise Http404
    response: HttpResponse = _AgentMetadata.as_view()(request)
    return response


@require_POST
def token(request: HttpRequest) -> HttpResponse:
    if request.POST.get("grant_type") not in clients.GRANT_TYPES:
        return _error("unsupported_grant_type", "Send a form whose grant_type is authorization_code or refresh_token.")
    return _refusing_malformed(_token, request)


def revoke(request: HttpRequest) -> HttpResponse:
    return _refusing_malformed(_revoke, request)


def _refusing_malformed(view: Callable[[HttpRequest], HttpResponse], request: HttpRequest) -> HttpResponse:
    try:
        return view(request)
    except ValueError as error:  # The library lets this through for a query or a `resource` that it cannot parse.
        return _error("invalid_request", str(error))


@require_POST
def register(request: HttpRequest) -> HttpResponse:
    if not clients.count_new_client(request.META.get("REMOTE_ADDR", "")):
        refusal = _error("temporarily_unavailable", "Too many clients have registered from this address.", 429)
        refusal["Retry-After"] = "60"
        return refusal
    try:
        clients.Registration.parse(jsontext.loads(request.body.decode()))
    except ValueError:
        return _error("invalid_client_metadata", "The body is not JSON.")
    except Invalid as invalid:
        about_redirects = any(field.startswith("redirect_uris") for field in invalid.fields)
        return _error("invalid_redirect_uri" if about_redirects else "invalid_client_metadata", invalid.message)
    # Otherwise the library would make the user of any browser session that came with the request the client's owner.
    request.user = AnonymousUser()
    response: HttpResponse = _register(request)
    return response


def _error(code: str, description: str, status: int = 400) -> HttpResponse:
    return JsonResponse({"error": code, "error_description": description}, status=status)
