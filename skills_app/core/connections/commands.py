"""Which parts of a stdio server's arguments and variables are secrets."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from urllib.parse import unquote

HIDDEN = "••••••"

CREDENTIAL_NAME = re.compile(r"auth(?!or(?!iz))|key|token|secret|pass|pwd|credential|signature|webhook", re.IGNORECASE)
# Variables with these endings are settings. Masking a folder, a host or a time zone everywhere would garble results.
_SETTING_NAME = re.compile(
    r"(.*_)?(PATH|DIR|DIRS|DIRECTORY|FOLDER|ROOT|HOME|FILE|TZ|TIMEZONE|LANG|LOCALE|LC_ALL|ENV|MODE|LEVEL|FORMAT|VERSION"
    r"|REGION|HOST|PORT|DOMAIN|URL|URI|ENDPOINT|PROXY|USER|USERNAME|EMAIL|NAME|OWNER|ORG|PROJECT|PROFILE|DATABASE|DB"
    r"|SCHEMA|MODEL|OPTIONS|TIMEOUT|ENCODING|TYPE|TRANSPORT)",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
_PAIR = re.compile(r"""(?<![\w.-])([\w.-]++)["']?\s*+[=:]\s*+["']?(?:(?:Bearer|Basic)\s+)?(?!//)([^\s&;,"']+)""")


def credentials_in(args: Sequence[str], env: Mapping[str, str]) -> Iterator[str]:
    """The values that are clearly credentials: a password in a URL, or a variable or option with a telling name."""
    for name, value in env.items():
        if CREDENTIAL_NAME.search(name):
            yield from (value, value.removeprefix("Bearer "), *value.splitlines())
    for option, value in pairwise(args):
        if option.startswith("-") and "=" not in option and CREDENTIAL_NAME.search(option) and value[:1] != "-":
            yield value
    for text in (*args, *env.values()):
        for password in _URL_PASSWORD.findall(text):
            yield from (password, unquote(password))
        yield from (value for name, value in _PAIR.findall(text.replace("?", " ")) if CREDENTIAL_NAME.search(name))


def possible_secrets(env: Mapping[str, str]) -> Iterator[str]:
    """The values of all variables that might be secrets, which is all but the paths and the known settings."""
    return (value for name, value in env.items() if not _SETTING_NAME.fullmatch(name) and not value.startswith("/"))


def command_line(command: str, args: Sequence[str], env: Mapping[str, str]) -> str:
    """The command line as someone would type it, with each secret hidden."""
    secrets = {*credentials_in(args, env), *(each for each in possible_secrets(env) if len(each) > 5)} - {""}
    pattern = re.compile("|".join(map(re.escape, sorted(secrets, key=len, reverse=True))) or "(?!)")
    return shlex.join([command, *(pattern.sub(HIDDEN, arg) for arg in args)])
