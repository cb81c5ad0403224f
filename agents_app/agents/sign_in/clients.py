"""The rules for a new OAuth client, which either registers or gives the address of a metadata document."""

from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.db.models import F
from django.urls import reverse
from django.utils import timezone
from oauth2_provider.cimd import SafeMetadataFetcher
from pydantic import AfterValidator, ConfigDict, Field

from agents_app.agents.sign_in.addresses import may_return_to
from agents_app.models import NewClientCount
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict

NEW_CLIENTS_A_MINUTE = 30
GRANT_TYPES = ("authorization_code", "refresh_token")


def _check_redirect(uri: str) -> str:
    if not may_return_to(uri) or len(uri.split()) != 1:
        raise ValueError(Text("Give an https address, or an http address on 127.0.0.1, [::1] or localhost."))
    return uri


class Registration(Strict):
    """The limits that the library does not set. It checks the rest."""

    model_config = ConfigDict(extra="ignore")

    client_name: str = ""
    redirect_uris: list[Annotated[str, Field(max_length=2000), AfterValidator(_check_redirect)]] = Field(max_length=20)
    grant_types: list[Literal["authorization_code", "refresh_token"]] = []


def count_new_client(address: str) -> bool:
    """False if this network address has used up the present minute's allowance."""
    minute = timezone.now().replace(second=0, microsecond=0)
    row, _ = NewClientCount.objects.get_or_create(address=address, minute=minute)
    return bool(NewClientCount.objects.filter(id=row.id, count__lt=NEW_CLIENTS_A_MINUTE).update(count=F("count") + 1))


class MayFetchMetadata:
    """Only the consent page, which needs a signed-in person, makes this server fetch a document."""

    def has_permission(self, request: Any, client_id: str) -> bool:
        on_consent_page = urlsplit(request.uri).path == reverse("oauth2_provider:authorize")
        return on_consent_page and count_new_client(request.headers.get("REMOTE_ADDR", ""))


class MetadataFetcher(SafeMetadataFetcher):
    def fetch(self, client_id: str) -> tuple[dict[str, Any], int]:
        """Leave out the grant types that this server lacks, since the library would refuse the whole document.

        A client has one document for all servers, so it may list such types.
        """
        document, max_age = super().fetch(client_id)
        if isinstance(listed := document.get("grant_types"), list):
            document["grant_types"] = [name for name in listed if name in GRANT_TYPES]
        return document, max_age


class SecretHasher(PBKDF2PasswordHasher):
    """A client's secret is long and random, so a fast hash is enough.

    With a slow one, strangers could waste our CPU.
    """

    algorithm = "client_secret"
    iterations = 1
