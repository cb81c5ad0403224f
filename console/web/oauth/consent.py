"""The page on which a person lets a client use an agent as them.

Its form has no hidden fields. It posts to the same address, and the request in that address is checked again.
"""

from typing import Any
from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from oauth2_provider.exceptions import FatalClientError, OAuthToolkitError
from oauth2_provider.http import OAuth2ResponseRedirect
from oauth2_provider.oauth2_backends import get_oauthlib_core
from oauth2_provider.settings import oauth2_settings
from oauthlib import oauth2
from oauthlib.common import add_params_to_uri
from oauthlib.oauth2.rfc6749.errors import CustomOAuth2Error

from agents_app.agents.sign_in import addresses, lifecycle, selectors
from console.shared.access import actor
from console.shared.snapshot import fresh_snapshot
from console.web.middleware import allow_redirect_elsewhere
from console.web.oauth.endpoints import own_origin
from console.web.responses import render
from skills_app.core.calls.vocabulary import Caller

MAX_LISTED_SKILLS = 200
_S256_CHARS = 43


def authorize(request: HttpRequest) -> HttpResponse:
    server = get_oauthlib_core()
    try:
        scopes, asked = server.validate_authorization_request(request)
    except FatalClientError as error:
        return _refusal_page(request, _client_problem(error.oauthlib_error))
    except OAuthToolkitError as error:
        return _faulty_request_page(request, error.oauthlib_error)
    except ValueError:  # oauthlib cannot decode the query.
        return _refusal_page(request, _("The client’s request is faulty."))
    # If the request names no address, this is the one that the client registered, which has not been checked yet.
    if not addresses.may_return_to(asked["redirect_uri"]):
        return _refusal_page(request, _client_problem(oauth2.InvalidRedirectURIError()))
    if fault := _fault_in(request, asked):
        return _faulty_request_page(request, fault)

    asked |= {"resource": [request.GET["resource"]], "nonce": None}  # A nonce is for ID tokens, and we issue none.
    name, snapshot = addresses.agent_in(request.GET["resource"]), fresh_snapshot()
    denied = _error_address(request, oauth2.AccessDeniedError(request=asked["request"]))
    if name not in snapshot.agents or not selectors.open_to(actor(request), {name: snapshot.agents[name]}):
        text = _("This agent is not open to %(person)s. Ask whoever gave you its address.")
        return _refusal_page(request, text % {"person": request.user.get_username()}, denied, status=403)
    if request.method != "POST":
        return _consent_page(request, asked, name)
    allowed = "allow" in request.POST
    address = server.create_authorization_response(request, scopes, asked, allow=True)[0] if allowed else denied
    response: HttpResponse = OAuth2ResponseRedirect(address, oauth2_settings.ALLOWED_REDIRECT_URI_SCHEMES)
    return response


def _fault_in(request: HttpRequest, asked: dict[str, Any]) -> oauth2.OAuth2Error | None:
    """Faults that the library accepts, and we do not.

    Above all, it would issue a token that names no agent, and then accept that token at every agent's address.
    """
    if asked["code_challenge_method"] != "S256" or len(asked["code_challenge"]) != _S256_CHARS:
        return oauth2.InvalidRequestError("PKCE with S256 is required.", request=asked["request"])
    resources, origin = request.GET.getlist("resource"), own_origin(request)
    if len(resources) != 1 or not addresses.is_agent_address(resources[0], origin):
        description = f"The resource must be one agent's address: {origin}{addresses.PREFIX}NAME."
        return CustomOAuth2Error("invalid_target", description=description, request=asked["request"])
    return None


def _consent_page(request: HttpRequest, asked: dict[str, Any], agent: str) -> HttpResponse:
    assert request.user.is_authenticated
    client, snapshot = asked["request"].client, fresh_snapshot()
    offered = snapshot.offered(Caller(agent, request.user.get_username()))
    skills = [tool.definition for tool in offered if not tool.definition.client_run]
    context = {
        "client": client.name or _("An unnamed client"),
        "published_by": urlsplit(client.client_id).hostname if client.registration_source == "cimd" else "",
        "redirect_uri": asked["redirect_uri"],
        "redirect_host": urlsplit(asked["redirect_uri"]).hostname,
        "on_own_computer": addresses.is_on_own_computer(asked["redirect_uri"]),
        "agent": agent,
        "description": snapshot.agents[agent].description,
        "skills": sorted(skills, key=lambda skill: not skill.is_action)[:MAX_LISTED_SKILLS],
        "skill_count": len(skills),
        "action_count": sum(skill.is_action for skill in skills),
        "days": lifecycle.lifetime_for(request.user).days,
    }
    return allow_redirect_elsewhere(render(request, "clients/consent.html", context))


def _client_problem(error: oauth2.OAuth2Error) -> str:
    if isinstance(error, oauth2.InvalidClientIdError | oauth2.MissingClientIdError):
        return _(
            "This server does not know the client, or could not read its metadata document. "
            "Remove the agent from the client, and add it again."
        )
    if isinstance(error, oauth2.MismatchingRedirectURIError | oauth2.InvalidRedirectURIError):
        return _("The client asked to send you to an address that it has not registered, or that is not safe.")
    return f"{_('The client’s request is faulty.')} {error.description}"


def _faulty_request_page(request: HttpRequest, error: oauth2.OAuth2Error) -> HttpResponse:
    text = f"{_('The client’s request is faulty.')} {error.description or error.error}"
    return _refusal_page(request, text, _error_address(request, error))


def _refusal_page(request: HttpRequest, text: str, way_back: str = "", status: int = 400) -> HttpResponse:
    """Show the error with a link back to the client.

    Anyone can register a client, so we never redirect by ourselves.
    """
    context = {"text": text, "way_back": way_back, "way_back_host": urlsplit(way_back).hostname}
    return render(request, "clients/refused.html", context, status=status)


def _error_address(request: HttpRequest, error: oauth2.OAuth2Error) -> str:
    """The client's address with the error, or empty if it is unsafe.

    Clients need `iss`, which the library omits here.
    """
    if not addresses.may_return_to(error.redirect_uri):
        return ""
    return str(add_params_to_uri(error.in_uri(error.redirect_uri), [("iss", own_origin(request))]))
