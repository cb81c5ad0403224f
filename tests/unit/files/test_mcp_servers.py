"""Reading the `mcpServers` file, and telling which of a command's values are secrets."""

import json

import pytest

from skills_app.core.connections.commands import command_line
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.errors import Invalid
from skills_app.files.config_yaml import variables
from skills_app.files.tools.mcp_servers import Surroundings, connection_settings, read_servers
from skills_app.files.trees import from_upload

URL = "https://tickets.example.com/mcp"
UPLOADED = Surroundings({})
ONE = {"My Tickets": {"url": URL}}


def entries(content, encoding="utf-8"):
    text = content if isinstance(content, str) else json.dumps(content)
    return read_servers(from_upload("mcp.json", text.encode(encoding)))


def settings(stated, around=UPLOADED):
    [entry] = entries({"mcpServers": {"one": stated}})
    return UnsealedConnection.parse(connection_settings(entry, around)).model_dump(exclude_defaults=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        {"mcpServers": ONE, "globalShortcut": ""},
        {"inputs": [], "servers": ONE},
        {"editor.fontSize": 14, "mcp": {"servers": ONE}},
        {"mcpServers": {}, "projects": {"/work": {"mcpServers": ONE}}},
        '// ours\r\n{"servers": { /* "old": {}, */ "My Tickets": {"url": "' + URL + '", // live\r\n},},}',
    ],
)
def test_each_client_s_file_is_read(content, encoding):
    [entry] = entries(content, encoding)
    assert connection_settings(entry, UPLOADED) == {"name": "My-Tickets", "kind": "mcp", "url": URL}


def test_other_files_are_left_to_their_readers():
    assert entries([{"name": "a", "parameters": {"servers": {"type": "string"}}}]) is None
    assert entries({"openapi": "3.0.0", "servers": {"url": URL}}) is None


@pytest.mark.parametrize(
    "stated",
    [
        {"type": "streamable-http", "url": URL},
        {"transport": "streamable_http", "serverUrl": URL},
        {"transportType": "SSE", "httpUrl": URL},
        {"transport": {"type": "streamableHttp", "url": URL}},
    ],
)
def test_spellings_of_a_remote_server(stated):
    assert settings(stated)["url"] == URL


def test_secrets_leave_the_url():
    read = settings({"url": "https://ann:p%40ss@tickets.example.com/mcp?key=a%2Bb"})
    assert (read["url"], read["query"], read["headers"]) == (
        URL,
        {"key": "a+b"},
        {"Authorization": "Basic YW5uOnBAc3M="},
    )


def test_a_command_gets_its_variables_and_its_folder(tmp_path):
    (tmp_path / ".env").write_text('# ours\nexport A="x #y"\nB=z # why\nPORT=1\n')
    (tmp_path / "server.js").touch()
    machine = Surroundings({"TOKEN": "t", "API_KEY": "k", "EMPTY": ""}, tmp_path)
    env = {"C": "${TOKEN}-${env:TOKEN}", "D": "${input:api-key}", "E": "${EMPTY:-e}", "PORT": 80, "F": "$5", "G": None}
    read = settings({"command": "node server.js '${workspaceFolder}/a b'", "env": env, "envFile": ".env"}, machine)
    assert (read["command"], read["args"], read["cwd"]) == ("node", ["server.js", f"{tmp_path}/a b"], str(tmp_path))
    assert read["env"] == {"A": "x #y", "B": "z", "C": "t-t", "D": "k", "E": "e", "PORT": "80", "F": "$5"}
    windows = settings({"command": "cmd", "args": ["/c", "npx", "-y", "server"]}, machine)
    assert windows == {"name": "one", "kind": "mcp", "command": "npx", "args": ["-y", "server"]}


@pytest.mark.parametrize(
    ("stated", "words"),
    [
        ({"url": URL, "headers": {"A": "${HOME}"}}, "has no value"),
        ({"command": "a", "envFile": ".env"}, "only by agent-skills import"),
        ({"type": "websocket", "url": URL}, "websocket"),
        ({"command": "a", "url": URL}, "not both"),
        ({"args": []}, "neither"),
        ({"command": "a", "args": "-y b"}, "should be a list"),
        ({"command": "a", "env": {"A=B": "c"}}, "proper name"),
        ("npx server", "should be an object"),
    ],
)
def test_a_bad_entry_says_what_is_wrong(stated, words):
    with pytest.raises(Invalid, match=words):
        settings(stated)


def test_credentials_are_secrets_and_settings_are_not():
    args = ["--token", "tok-111111", "--api-key=key-222222", "postgres://app:pw-333333@db/shop", "/srv/data"]
    args += ["--header", "Authorization: Bearer hdr-444444", "https://a.example.com/?token=qry-555555&page=second"]
    env = {"GITHUB_PAT": "pat-666666", "TZ": "Europe/Paris", "DATA_DIR": "reports", "API_URL": "https://example.com"}
    secrets = UnsealedConnection(name="a", kind="mcp", command="npx", args=args, env=env).secrets
    assert set(secrets) == {"tok-111111", "key-222222", "pw-333333", "hdr-444444", "qry-555555", "pat-666666"}
    shown = command_line("npx", args, env)
    assert "/srv/data" in shown and not any(secret in shown for secret in secrets)


def test_long_values_are_read_in_one_pass():
    """A pattern that went back over these for each of their characters would take many minutes."""
    blob = "a" * 300_000
    assert command_line("server", [blob, "?key=s3cret"], {}) == f"server {blob} '?key=••••••'"
    assert variables.names_in("${A} " + "${B:-" * 500_000) == ["A"]
    with pytest.raises(Invalid, match="Not valid JSON"):
        entries('{"mcpServers": {"one": "' + '\\"' * 300_000)
