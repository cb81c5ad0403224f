"""Reads the AGENT_SKILLS_* variables and the files of the data folder. Nothing here needs Django to be set up."""

import fcntl
import hashlib
import ipaddress
import os
import re
import secrets
import stat
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_dir
from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

DATABASE_USER = "agent_skills"
SHORTEST_KEY = 32


def text(name: str, default: str = "") -> str:
    return os.environ.get(f"AGENT_SKILLS_{name}", "").strip() or default


def choice(name: str, *options: str) -> str:
    """One of `options`; the first is the default."""
    value = text(name, options[0]).lower()
    if value not in options:
        raise ImproperlyConfigured(f"AGENT_SKILLS_{name} must be one of {', '.join(options)}, not {value!r}.")
    return value


def count(name: str, default: int) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or int(value) < 1:
        raise ImproperlyConfigured(f"AGENT_SKILLS_{name} must be a whole number above 0, not {value!r}.")
    return int(value)


def home() -> Path:
    return Path(text("HOME") or user_data_dir("agent-skills")).expanduser().resolve()


def run_folder() -> Path:
    """A private folder for sockets. It is not in the data folder, as a socket's path is limited to about 100 bytes."""
    digest = hashlib.sha256(bytes(home())).hexdigest()[:12]
    return Path(f"/tmp/agent-skills-{os.geteuid()}-{digest}")


def socket_folder() -> Path:
    """Where embedded Postgres listens: a separate folder, since it may have to belong to another user."""
    return Path(f"{run_folder()}-postgres")


def make_private(folder: Path) -> None:
    """Create the folder. If it exists, check that it is ours and private, since anyone can create one in /tmp."""
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise ImproperlyConfigured(f"{folder} is needed for sockets, but is not private. Remove it.")


def keep_from_cleaning(folder: Path) -> int:
    """Lock the folder until the returned descriptor is closed. systemd deletes old files in /tmp unless locked."""
    descriptor = os.open(folder, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    return descriptor


def database() -> dict[str, str]:
    """libpq's connection parameters."""
    url = text("DATABASE_URL")
    if not url:
        embedded = {"host": str(socket_folder()), "port": "5432", "user": DATABASE_USER, "dbname": "postgres"}
        return {**embedded, "connect_timeout": "5"}
    try:
        given = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    except ProgrammingError:
        given = {}  # libpq's own message would repeat the password
    if not given.get("dbname"):
        raise ImproperlyConfigured("AGENT_SKILLS_DATABASE_URL must look like postgresql://user:password@host/database.")
    # Without keepalives, we would wait hours for a server that has vanished from the network.
    timeouts = {"connect_timeout": "5", "keepalives_idle": "10", "keepalives_interval": "5", "keepalives_count": "3"}
    return {**timeouts, "tcp_user_timeout": "25000", **given}


def broker_url() -> str:
    url = text("BROKER_URL")
    if url and not all(_is_url(one, "redis", "rediss", "amqp", "amqps") for one in url.split(";")):
        raise ImproperlyConfigured(
            "AGENT_SKILLS_BROKER_URL must look like redis://:password@host:6379/0, with punctuation in the password "
            "percent-encoded. It may start with rediss://, amqp:// or amqps:// too."
        )
    return url


def _is_url(url: str, *schemes: str) -> bool:
    try:
        return urlsplit(url).port != 0 and url.partition("://")[0] in schemes
    except ValueError:  # the port is no number, or a bracket is not closed
        return False


def forget_other_applications() -> None:
    """Unset Celery's and libpq's own variables, which may point at another application's queue or database."""
    foreign = ("CELERY_",) if text("DATABASE_URL") else ("CELERY_", "PG")
    for name in [name for name in os.environ if name.startswith(foreign)]:
        del os.environ[name]


def public_url() -> str:
    url = text("PUBLIC_URL").rstrip("/").lower()
    if url and not (_is_url(url, "http", "https") and re.fullmatch(r"\w+://[^/?#@\s:][^/?#@\s]*", url)):
        raise ImproperlyConfigured(f"AGENT_SKILLS_PUBLIC_URL must look like https://skills.example.com, not {url!r}.")
    return url


def trusted_proxies() -> list[str]:
    proxies = text("TRUSTED_PROXIES", "127.0.0.1,::1").replace(",", " ").split()
    for proxy in set(proxies) - {"*"}:
        try:
            ipaddress.ip_network(proxy)
        except ValueError:
            raise ImproperlyConfigured(
                f"AGENT_SKILLS_TRUSTED_PROXIES takes addresses and networks, such as 10.0.0.0/8. {proxy!r} is neither."
            ) from None
    return proxies


def stored(name: str) -> str:
    """A one-line file of the data folder, or "" if there is none yet."""
    path = home() / name
    return path.read_text().strip() if path.is_file() else ""


def secret_key() -> str:
    return text("SECRET_KEY") or ("" if text("DATABASE_URL") else stored("secret_key"))


def prepare_home() -> None:
    """Make the data folder and, beside an embedded database, the secret key."""
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    mark = home() / "postgres.lock"
    if mark.exists() and mark.stat().st_uid != os.geteuid():
        raise ImproperlyConfigured(f"{home()} belongs to {mark.owner()}. Run this command as that user.")
    make_private(run_folder())
    keep_from_cleaning(run_folder())
    if not secret_key() and not text("DATABASE_URL"):
        _generate_key()
    if len(secret_key()) < SHORTEST_KEY:
        raise ImproperlyConfigured(
            f"Set AGENT_SKILLS_SECRET_KEY to at least {SHORTEST_KEY} random characters, the same on every node. "
            "It encrypts the secrets in the database, so keep it safe. To make one: openssl rand -hex 32"
        )


def _generate_key() -> None:
    # Write the key to a draft, and link it into place only when it is complete. If two commands start together, both
    # then read the same, whole key.
    with tempfile.NamedTemporaryFile("w", dir=home()) as draft, suppress(FileExistsError):
        print(secrets.token_urlsafe(48), file=draft, flush=True)
        os.fsync(draft.fileno())
        os.link(draft.name, home() / "secret_key")
