"""Our rules, in the hooks that django-oauth-toolkit gives for them. `request` is oauthlib's throughout."""

from typing import Any

from django.db import transaction
from django.db.models.functions import Now
from oauth2_provider.models import Grant, RefreshToken
from oauth2_provider.oauth2_backends import OAuthLibCore
from oauth2_provider.oauth2_validators import OAuth2Validator
from oauthlib.oauth2 import InvalidGrantError, TemporarilyUnavailableError

from agents_app.agents.sign_in import addresses, lifecycle, lookup
from agents_app.agents.sign_in.clients import GRANT_TYPES
from agents_app.models import Agent, SignIn
from skills_app.encryption import key_digest


class Backend(OAuthLibCore):
    @transaction.atomic
    def create_token_response(self, request: Any) -> Any:
        """One transaction, in which the validator locks the code or refresh token. Of two uses at once, one wins."""
        return super().create_token_response(request)


class Validator(OAuth2Validator):
    def validate_redirect_uri(self, client_id: str, redirect_uri: str, request: Any) -> bool:
        return addresses.may_return_to(redirect_uri) and super().validate_redirect_uri(client_id, redirect_uri, request)

    def validate_scopes(self, client_id: str, scopes: list[str], client: Any, request: Any) -> bool:
        """There is one scope. Clients ask for others out of habit, such as `offline_access`, and get that one."""
        request.scopes = self.get_default_scopes(client_id, request)
        return True

    def is_within_original_scope(self, scopes: list[str], refresh_token: str, request: Any) -> bool:
        return self.validate_scopes(request.client_id, scopes, request.client, request)

    def validate_grant_type(self, client_id: str, grant_type: str, client: Any, request: Any) -> bool:
        return grant_type in GRANT_TYPES and super().validate_grant_type(client_id, grant_type, client, request)

    def validate_user(self, username: str, password: str, client: Any, request: Any) -> bool:
        """oauthlib checks a password before it checks the grant type, which would let anyone test guesses here."""
        return False

    def validate_code(self, client_id: str, code: str, client: Any, request: Any) -> bool:
        grant = Grant.objects.select_for_update().filter(code=code).first()
        if not super().validate_code(client_id, code, client, request):
            raise InvalidGrantError("The code is unknown, expired or already used. Sign in again.", request=request)
        if not lookup.is_open_to(_agent_of(grant).settings, grant.user):
            raise InvalidGrantError("The agent is no longer open to this person.", request=request)
        return True

    def validate_refresh_token(self, refresh_token: str, client: Any, request: Any) -> bool:
        """Two refreshes at the same moment are no sign of theft, since a client may run its calls side by side.

        The slower one is told to try again. If it got `invalid_grant`, the client would throw away all its tokens,
        including the new ones.
        """
        this = RefreshToken.objects.filter(token_checksum=key_digest(refresh_token))
        was_unspent = this.filter(revoked=None).exists()
        stored = this.select_for_update().first()
        if was_unspent and stored and stored.revoked:
            message = "Another request has just used this refresh token. Use the tokens that it got."
            raise TemporarilyUnavailableError(message, request=request)
        is_valid = super().validate_refresh_token(refresh_token, client, request)
        if stored and stored.revoked:
            lifecycle.end_if_revoked(stored.token_family, "refresh token used twice")
            raise InvalidGrantError("The refresh token was already used or revoked. Sign in again.", request=request)
        if not is_valid or not lookup.in_force(token_family=stored.token_family):
            raise InvalidGrantError("The sign-in has ended, or its agent is closed. Sign in again.", request=request)
        return True

    def save_bearer_token(self, token: dict[str, Any], request: Any, *args: Any, **kwargs: Any) -> None:
        super().save_bearer_token(token, request, *args, **kwargs)
        family = RefreshToken.objects.get(token_checksum=key_digest(token["refresh_token"])).token_family
        if request.grant_type == "refresh_token":
            SignIn.objects.filter(token_family=family).update(refreshed_at=Now())
        else:
            grant = Grant.objects.get(code=request.code)
            lifecycle.begin(grant, _agent_of(grant), family)

    def revoke_token(self, token: str, token_type_hint: str, request: Any, *args: Any, **kwargs: Any) -> None:
        """Revoking either token ends the whole sign-in."""
        digest, own = key_digest(token), RefreshToken.objects.filter(application=request.client)
        stored = own.filter(token_checksum=digest).first() or own.filter(access_token__token_checksum=digest).first()
        super().revoke_token(token, token_type_hint, request, *args, **kwargs)
        if stored:
            RefreshToken.revoke_family(stored.token_family)
            lifecycle.end_if_revoked(stored.token_family, "revoked by the client")


def _agent_of(grant: Grant) -> Agent:
    """The consent page gives a code only for exactly one agent's address."""
    return Agent.objects.get(name=addresses.agent_in(grant.resource[0]))
