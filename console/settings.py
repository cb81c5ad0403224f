"""Django's settings, derived from the AGENT_SKILLS_* variables that docs/settings.md lists."""

import hashlib
import re
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import global_settings
from psycopg.conninfo import make_conninfo

from console.server.configuration import environment, logs, oauth_settings, oidc_settings

PACKAGE = Path(__file__).resolve().parent
# The wheel carries templates/ and static/ inside the package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

HOME = environment.home()
SECRET_KEY = environment.secret_key()
DEBUG = False
RUN_DIR = environment.run_folder()
EMBEDDINGS = environment.text("EMBEDDINGS", "ibm-granite/granite-embedding-107m-multilingual")
MAX_MCP_PROCESSES = environment.count("MAX_MCP_PROCESSES", 32)
REMOTE_CODE = environment.choice("REMOTE_CODE", "off", "on") == "on"
METRICS_TOKEN = environment.text("METRICS_TOKEN")
LOGGING = logs.configuration(
    style=environment.choice("LOG_FORMAT", "text", "json"),
    level=environment.choice("LOG_LEVEL", "warning", "info", "debug", "error"),
)

# Addresses. Without a proxy, links use the address at which `serve` last listened.

PROXY_URL = environment.public_url()
PUBLIC_URL = PROXY_URL or environment.stored("address") or "http://127.0.0.1:8000"
TRUSTED_PROXIES = environment.trusted_proxies()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", re.sub(r":\d*$", "", urlsplit(PUBLIC_URL).netloc)]
CSRF_TRUSTED_ORIGINS = [PROXY_URL] if PROXY_URL else []
if PROXY_URL.startswith("https:"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = urlsplit(PROXY_URL).netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
SILENCED_SYSTEM_CHECKS = [
    # Entering a domain in the browsers' HSTS preload list is for its owner to decide.
    "security.W021",
    # Desktop MCP clients return from a sign-in by plain http. `may_return_to` allows that only to a loopback address.
    "oauth2_provider.W008",
]

# Postgres and the broker

EMBEDDED_DATABASE = not environment.text("DATABASE_URL")
BROKER_URL = environment.broker_url()
_database = environment.database()
DATABASE_CONNINFO = make_conninfo("", **_database)
DATABASES: dict[str, dict[str, Any]] = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _database.pop("dbname"),
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": {
            **_database,
            # A short reconnect_timeout keeps the pool's back-off short, so that it is back when Postgres is.
            "pool": {"min_size": 1, "max_size": 12, "timeout": 5, "max_idle": 60, "reconnect_timeout": 3},
        },
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# The application

INSTALLED_APPS = [
    "console",
    "skills_app",
    "agents_app",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "rest_framework",
    "axes",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "oauth2_provider",
]
MIDDLEWARE = [
    "console.shared.slow_readers.ReleaseBeforeSending",
    "django.middleware.security.SecurityMiddleware",
    "console.web.middleware.SecurityHeaders",
    "console.web.forms.once.KeepAnswers",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "console.web.middleware.Access",
    "console.web.forms.once.AnswerRepeats",
    "axes.middleware.AxesMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "console.shared.one_thread.stay_in_thread",
]
ROOT_URLCONF = "console.urls"
APPEND_SLASH = False
CSRF_FAILURE_VIEW = "console.web.errors.csrf_failure"
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000  # a bulk form has a field for each skill
REST_FRAMEWORK: dict[str, Any] = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["console.api.wire.BearerToken"],
    "DEFAULT_PERMISSION_CLASSES": ["console.shared.access.RolePermission"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.MultiPartParser", "console.api.wire.Json"],
    "DEFAULT_RENDERER_CLASSES": ["console.api.wire.ReadableJson"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "console.api.wire.AlwaysJson",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "console.shared.openapi.document.Operation",
    "EXCEPTION_HANDLER": "console.api.errors.handle",
}
SPECTACULAR_SETTINGS = {"OAS_VERSION": "3.1.0", "POSTPROCESSING_HOOKS": [], "DISABLE_ERRORS_AND_WARNINGS": True}
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.template.context_processors.i18n",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "console.web.display.context.shell",
            ],
        },
    }
]

STATIC_FOLDER = ASSETS / "static"
_static_files = b"".join(path.read_bytes() for path in sorted(STATIC_FOLDER.rglob("*")) if path.is_file())
STATIC_URL = f"/static/{hashlib.sha256(_static_files).hexdigest()[:10]}/"

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
LOCALE_PATHS = [PACKAGE / "locale"]
TIME_ZONE = "UTC"

# Signing in

AUTH_USER_MODEL = "skills_app.User"
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "/"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
OIDC_ISSUER = environment.text("OIDC_ISSUER").rstrip("/")
OIDC_GROUPS_CLAIM = environment.text("OIDC_GROUPS_CLAIM", "groups")
SOCIALACCOUNT_PROVIDERS = oidc_settings.providers(OIDC_ISSUER)
SOCIALACCOUNT_ADAPTER = "console.web.oidc.Adapter"
if OIDC_ISSUER:
    INSTALLED_APPS.append("allauth.socialaccount.providers.openid_connect")
OAUTH2_PROVIDER = oauth_settings.provider(PROXY_URL)
PASSWORD_HASHERS = [*global_settings.PASSWORD_HASHERS, oauth_settings.SECRET_HASHER]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_LOCKOUT_CALLABLE = "console.web.pages.sign_in.sign_in.locked_out"
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_VERBOSE = AXES_ENABLE_ADMIN = False
# Browsers share cookies among ports, so two instances on one machine need different names.
SESSION_COOKIE_NAME = "session_" + hashlib.sha256(f"cookie:{SECRET_KEY}".encode()).hexdigest()[:8]
