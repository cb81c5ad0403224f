"""How the API reads a token and a body, and writes its answer. The settings name these classes."""

from collections.abc import Iterable, Mapping
from typing import IO, Any

from rest_framework.authentication import BaseAuthentication
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request

from console.shared.refusals import MAX_BODY_BYTES, too_large
from skills_app.accounts import sign_in
from skills_app.core.errors import Invalid, Unauthorized
from skills_app.core.text import Text
from skills_app.core.values import jsontext


class BearerToken(BaseAuthentication):
    """The API accepts only tokens, and never a browser's session, so it needs no protection against CSRF."""

    def authenticate(self, request: Request) -> tuple[Any, Any] | None:
        scheme, _, secret = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer":
            return None
        if token := sign_in.recognise_token(secret.strip()):
            return token.user, token
        raise Unauthorized(
            Text("This is not a management token, or it was revoked. An agent's key opens only /runtime and /mcp."),
            Text("Make one on the Tokens page, or run: agent-skills token"),
        )


class Json(BaseParser):
    """Any body except an upload is read as JSON, because `curl -d` labels everything as a form."""

    media_type = "*/*"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        raw = stream.read(MAX_BODY_BYTES + 1)
        if len(raw) > MAX_BODY_BYTES:
            raise too_large()
        try:
            return jsontext.loads(raw) if raw.strip() else {}
        except ValueError as error:
            raise Invalid(Text("The body is not valid JSON: {cause}", cause=str(error)), code="MALFORMED") from None


class ReadableJson(JSONRenderer):
    def render(self, data: Any, accepted_media_type: Any = None, renderer_context: Mapping | None = None) -> bytes:
        encoder = self.encoder_class(ensure_ascii=False, separators=(",", ":"))
        # A lone surrogate, which a model may have sent, becomes its JSON escape.
        return b"" if data is None else jsontext.exactly(encoder.encode, data).encode(errors="backslashreplace")


class AlwaysJson(DefaultContentNegotiation):
    """Ignore `Accept` and `?format=`. Otherwise a request for a download in CSV or zip would be refused."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        return next(iter(renderers)), "application/json"
