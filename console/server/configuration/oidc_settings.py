"""django-allauth's settings for the one OpenID Connect provider, if there is one."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured

from console.server.configuration import environment


def providers(issuer: str) -> dict[str, Any]:
    if not issuer:
        return {}
    client_id = environment.text("OIDC_CLIENT_ID")
    if not issuer.startswith(("https://", "http://")) or len(issuer) > 200 or not client_id:
        raise ImproperlyConfigured(
            "Single sign-on needs AGENT_SKILLS_OIDC_ISSUER, a URL such as https://id.example.com/realms/staff, "
            "and AGENT_SKILLS_OIDC_CLIENT_ID."
        )
    scopes = ["openid", "profile", "email", *environment.text("OIDC_EXTRA_SCOPES").split()]
    app = {
        # A subject is unique only within its issuer, so accounts are filed under the issuer's URL.
        "provider_id": issuer,
        "name": "OpenID Connect",
        "client_id": client_id,
        "secret": environment.text("OIDC_CLIENT_SECRET"),
        "settings": {"server_url": issuer, "oauth_pkce_enabled": True, "scope": scopes},
    }
    return {"openid_connect": {"APPS": [app]}}
