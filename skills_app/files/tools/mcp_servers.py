"""The `mcpServers` file of Claude Desktop, Claude Code, Cursor and their like, and VS Code's `servers`."""

import base64
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.user_files import text_of, unfenced
from skills_app.files.config_yaml import variables
from skills_app.files.documents import mapping, sequence, yes_or_no
from skills_app.files.trees import Tree

MAX_SERVERS = 100
MAX_BYTES = 10 * 1024 * 1024

_KEYS = ("mcpServers", "mcp_servers", "servers", "context_servers")
_URL_KEYS = ("url", "serverUrl", "httpUrl", "baseUrl")
_TRANSPORT_KEYS = ("type", "transport", "transportType")
_TRANSPORTS = ("stdio", "local", "http", "streamablehttp", "streamable", "sse", "httpsse", "remote", "url")
_MENTIONS_SERVERS = re.compile(rf"""["'“](?:{"|".join(_KEYS)})["'”]\s*:\s*\{{""")
_STRING = r'("(?>(?:[^"\\\n]|\\.)*)"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])")
_VARIABLE = re.compile(r"\$\{(?:(env|input):)?([\w.-]+|/)(?::-([^{}]*))?\}")
_ENV_LINE = re.compile(
    r"""^[ \t]*(?:export )?(\w+)[ \t]*=[ \t]*(?:"(.*?)"|'(.*?)'|(.*?))[ \t]*(?: #.*)?$""", re.MULTILINE
)


class Entry(NamedTuple):
    """One server, as the file states it."""

    source: str
    name: str
    """The name of the connection that is made for it."""
    stated: Any

    @property
    def is_disabled(self) -> bool:
        stated = self.stated if isinstance(self.stated, dict) else {}
        switches = (yes_or_no(stated.get("enabled")), yes_or_no(stated.get("isActive")))
        return yes_or_no(stated.get("disabled")) is True or False in switches


class Surroundings(NamedTuple):
    """What came with the file. Nothing is ever filled in from the server's own environment."""

    variables: Mapping[str, str]
    folder: Path | None = None
    """Where the command was run, if that was on the server."""


def variables_needed(tree: Tree, environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that the servers name, if the tree is such a file."""
    stated = [entry.stated for entry in read_servers(tree) or () if not entry.is_disabled]
    return variables.needed_by(_VARIABLE.sub(_in_config_form, jsontext.dumps(stated)), environment)


def read_servers(tree: Tree) -> list[Entry] | None:
    """None if the tree is anything else."""
    if not tree.single_file:
        return None
    [(path, content)] = tree.files.items()
    if len(content) > MAX_BYTES or Path(path).suffix.lower() in (".md", ".markdown", ".yaml", ".yml"):
        return None
    try:
        text = unfenced(text_of(content, tree.encoding))
    except Invalid:
        return None  # The reader of other files says why.
    if not _MENTIONS_SERVERS.search(text) or (groups := _groups(_parsed(text))) is None:
        return None
    entries = [Entry(f"{path}: {name}", _connection_name(name), group[name]) for group in groups for name in group]
    if not entries:
        raise Invalid(Text("The file lists no MCP servers."))
    if len(entries) > MAX_SERVERS:
        raise Invalid(Text("A file may list at most {limit} MCP servers.", limit=MAX_SERVERS))
    return entries


def connection_settings(entry: Entry, around: Surroundings) -> dict[str, Any]:
    """The fields of `UnsealedConnection` that the entry states. A URL's transport is found out when it is used."""
    stated = mapping(entry.stated, entry.name)
    if isinstance(stated.get("transport"), dict):
        stated = stated | {"transport": None} | stated["transport"]
    for transport in filter(None, map(stated.get, _TRANSPORT_KEYS)):
        if re.sub(r"[^a-z]", "", str(transport).lower()) not in _TRANSPORTS:
            raise Invalid(Text("The transport {name} is not stdio, HTTP or SSE.", name=str(transport)))
    url = next(filter(None, map(stated.get, _URL_KEYS)), None)
    if url and stated.get("command"):
        raise Invalid(Text("A connection has a URL or a command, and not both."))
    if not url and not stated.get("command"):
        raise Invalid(Text("It has neither a command nor a URL."))
    settings = _remote(url, stated, around) if url else _stdio(stated, around)
    return {"name": entry.name, "kind": "mcp"} | settings


def _parsed(text: str) -> Any:
    """Editors allow comments and trailing commas in these files. They become spaces, so errors keep their place."""
    for extra in (_COMMENT, _TRAILING_COMMA):
        text = extra.sub(lambda found: found[1] or re.sub(r".", " ", found[0]), text)
    try:
        return jsontext.loads(text)
    except ValueError as error:
        raise Invalid(Text("Not valid JSON: {cause}", cause=str(error))) from None


def _groups(document: Any) -> list[dict[str, Any]] | None:
    """VS Code's settings keep the servers under `mcp`, and Claude Code's have more for each project."""
    if not isinstance(document, dict) or document.keys() & {"openapi", "swagger", "asyncapi"}:
        return None
    projects = document.get("projects")
    holders = [document, document.get("mcp"), *(projects.values() if isinstance(projects, dict) else ())]
    groups = [holder.get(key) for holder in holders if isinstance(holder, dict) for key in _KEYS]
    return [group for group in groups if isinstance(group, dict)] or None


def _connection_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[:64]


def _remote(url: Any, stated: dict[str, Any], around: Surroundings) -> dict[str, Any]:
    """Credentials and the query move out of the URL, to where they are encrypted."""
    headers = _pairs(stated, "headers", around)
    try:
        parts = urlsplit(_filled(url, "url", around).strip())
    except ValueError:
        raise Invalid(Text("Give an http or https URL, such as https://erp.example.com/api.")) from None
    login, _, host = parts.netloc.rpartition("@")
    if login:
        pair = unquote(login if ":" in login else f"{login}:")
        headers.setdefault("Authorization", f"Basic {base64.b64encode(pair.encode(errors='replace')).decode()}")
    secrets = {"headers": headers, "query": dict(parse_qsl(parts.query, keep_blank_values=True))}
    address = parts._replace(netloc=host, query="", fragment="").geturl()
    return {"url": address} | {field: value for field, value in secrets.items() if value}


def _stdio(stated: dict[str, Any], around: Surroundings) -> dict[str, Any]:
    first = stated["command"] if isinstance(stated["command"], list) else [stated["command"]]
    words = [_filled(word, "args", around) for word in (*first, *sequence(stated.get("args"), "args"))]
    if len(words) == 1 and not os.path.exists(words[0]):
        try:
            words = shlex.split(words[0]) or words  # Cursor takes a whole command line here.
        except ValueError as error:
            raise Invalid.about("command", str(error)) from None
    if words[0].lower() in ("cmd", "cmd.exe") and len(words) > 2 and words[1].lower() == "/c":
        words = words[2:]  # How Windows starts npx.
    env, cwd = _pairs(stated, "env", around), _filled(stated.get("cwd") or "", "cwd", around)
    if around.folder:
        words[0] = os.path.expanduser(words[0])
        # A server is started long after the import, so a relative path needs the folder that it was meant from.
        if cwd or any(word and not os.path.isabs(word) and os.path.exists(around.folder / word) for word in words):
            cwd = str(around.folder / os.path.expanduser(cwd))
    if stated.get("envFile"):
        env = _env_file(_filled(stated["envFile"], "envFile", around), around) | env
    return {"command": words[0].strip(), "args": words[1:], "cwd": cwd, "env": env}


def _env_file(path: str, around: Surroundings) -> dict[str, str]:
    if around.folder is None:
        raise Invalid(Text("An envFile is read only by agent-skills import on the server."))
    try:
        text = text_of((around.folder / os.path.expanduser(path)).read_bytes())
    except (OSError, ValueError) as error:
        raise Invalid(Text("Cannot read {path}: {cause}", path=path, cause=getattr(error, "strerror", ""))) from None
    return {name: "".join(value) for name, *value in _ENV_LINE.findall(text)}


def _pairs(stated: dict[str, Any], key: str, around: Surroundings) -> dict[str, str]:
    given = mapping(stated.get(key), key)
    return {name: _filled(value, f"{key}.{name}", around) for name, value in given.items() if value is not None}


def _filled(value: Any, what: str, around: Surroundings) -> str:
    """The value as text, with `${NAME}`, `${NAME:-default}`, `${env:NAME}` and `${input:name}` filled in."""
    if value is None or isinstance(value, dict | list):
        raise Invalid.about(what, Text("Expected text."))
    return _VARIABLE.sub(lambda found: _variable(found, around), jsontext.as_text(value))


def _variable(found: re.Match[str], around: Surroundings) -> str:
    if found[2] in ("/", "pathSeparator"):
        return "/"
    if around.folder:
        places = {"workspaceFolder": str(around.folder), "workspaceFolderBasename": around.folder.name}
        return variables.filled(
            _in_config_form(found), {**places, "userHome": os.path.expanduser("~"), **around.variables}
        )
    try:
        return variables.filled(_in_config_form(found), around.variables)
    except Invalid:
        message = Text(
            "{variable} has no value. Write it in the file, or set it where you run agent-skills import.",
            variable=found[0],
        )
        raise Invalid(message) from None


def _in_config_form(found: re.Match[str]) -> str:
    """The variable as config.yaml would spell it. VS Code would ask for an input, which here is a variable too."""
    kind, name, default = found.groups()
    name = re.sub(r"\W", "_", name).upper() if kind == "input" else name
    return "${" + name + ("" if default is None else f":-{default}") + "}"
