"""django-oauth-toolkit's settings, for people who sign in to an agent from an MCP client."""

from typing import Any

from console.server.configuration import environment

_OURS = "agents_app.agents.sign_in"
SECRET_HASHER = f"{_OURS}.clients.SecretHasher"


def provider(proxy_url: str) -> dict[str, Any]:
    best_practices = ("IMPLICIT_GRANT", "PASSWORD_GRANT", "PKCE_METHOD", "AUTHZ_RESPONSE_ISS", "TOKEN_STORAGE")
    return {f"COMPLIANT_BCP_RFC9700_{name}": True for name in (*best_practices, "ACCESS_TOKEN_TRANSPORT")} | {
        "OAUTH2_VALIDATOR_CLASS": f"{_OURS}.oauth.Validator",
        "OAUTH2_BACKEND_CLASS": f"{_OURS}.oauth.Backend",
        "OIDC_ISS_ENDPOINT": proxy_url,  # When it is empty, the issuer is the request's own host.
        "SCOPES": {"skills": "List and call one agent's skills"},
        "OAUTH2_GRANT_TYPES_SUPPORTED": ["authorization_code", "refresh_token"],
        "OAUTH2_TOKEN_ENDPOINT_AUTH_METHODS_SUPPORTED": ["none", "client_secret_basic", "client_secret_post"],
        "ACCESS_TOKEN_EXPIRE_SECONDS": 3600,
        "REFRESH_TOKEN_EXPIRE_SECONDS": 30 * 24 * 3600,  # No sign-in lasts longer, so older ones can be deleted.
        "REFRESH_TOKEN_REUSE_PROTECTION": True,
        "ALLOWED_REDIRECT_URI_SCHEMES": ["https", "http", "cursor", "vscode", "vscode-insiders"],
        "ALLOW_LOCALHOST_LOOPBACK": True,
        "CLIENT_SECRET_HASHER": "client_secret",
        "DCR_ENABLED": True,
        "DCR_REGISTRATION_PERMISSION_CLASSES": ["oauth2_provider.dcr.AllowAllDCRPermission"],
        "CIMD_ENABLED": environment.choice("CLIENT_METADATA", "on", "off") == "on",
        "CIMD_METADATA_FETCHER": f"{_OURS}.clients.MetadataFetcher",
        "CIMD_REGISTRATION_PERMISSION_CLASSES": [f"{_OURS}.clients.MayFetchMetadata"],
    }
