"""Importing an `mcpServers` file: a connection for each server, and that server's tools."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agents_app.agents.connection_checks import tools_of
from agents_app.sync.items import Options, Plan
from agents_app.sync.planning import make_plan
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor, Kind
from skills_app.accounts.policy import Thing, Verb
from skills_app.connections.editing import COMMAND_IS_CODE, HOW_CODE_ENTERS, readable_settings
from skills_app.connections.selectors import find_connections, skill_counts
from skills_app.core.connections.commands import command_line
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.errors import Invalid, Refusal
from skills_app.core.text import Text
from skills_app.executors.base import Failure
from skills_app.files.found import Note, Reading, Target, reason_of
from skills_app.files.tools.mcp_servers import Entry, Surroundings, connection_settings
from skills_app.files.tools.tool_json import read_tools
from skills_app.models import Connection

_LISTED_AT_ONCE = 4
_OUTPUT_CHARS = 400
# These fields are cleared when a connection gets another address, so that no stored secret is sent there.
_NO_ADDRESS: dict[str, Any] = {"url": "", "headers": {}, "query": {}, "oauth": None, "ca_certificate": ""}
_NO_ADDRESS |= {"command": "", "args": [], "cwd": "", "env": {}}


@dataclass
class _Server:
    source: str
    connection: UnsealedConnection
    """As it will be after the import."""
    new: dict[str, Any] | None = None
    changes: dict[str, Any] = field(default_factory=dict)


def plan_servers(actor: Actor, entries: list[Entry], variables: Mapping[str, str], options: Options) -> Plan:
    """It reaches or starts each server to list its tools. One that fails is noted, and the rest go on."""
    reading = Reading()
    servers = _ConnectionPlanner(actor, variables, options, reading).of(entries)
    with ThreadPoolExecutor(_LISTED_AT_ONCE) as threads:
        listings = list(threads.map(_listing, servers))
    for server, listing in zip(servers, listings, strict=True):
        if isinstance(listing, Failure):
            reading.skipped.append(Note(server.source, _why_not_listed(actor, listing)))
            server.changes = {}  # Settings that do not work never replace stored ones.
        else:
            read_tools(server.source, listing, Target(server.connection.name, "mcp", server.connection.url), reading)
    plan = make_plan(actor, reading, options, [server.new for server in servers if server.new])
    servers = [server for server in servers if _is_wanted(server.connection.name, plan, options)]
    plan.connections = [server.new for server in servers if server.new]
    plan.connection_changes = {server.connection.name: server.changes for server in servers if server.changes}
    reading.warnings += [
        Note(server.source, _describe_change(server)) for server in servers if server.new or server.changes
    ]
    return plan


class _ConnectionPlanner:
    """Decides for each entry whether its connection is created, changed or used as it is."""

    def __init__(self, actor: Actor, variables: Mapping[str, str], options: Options, reading: Reading) -> None:
        self._actor, self._options, self._reading = actor, options, reading
        self._around = Surroundings(variables, Path.cwd() if actor.kind is Kind.COMMAND_LINE else None)

    def of(self, entries: list[Entry]) -> list[_Server]:
        servers, first = [], dict[str, Entry]()
        for entry in entries:
            with self._reading.skipping(entry.source):
                if entry.is_disabled:
                    raise Invalid(Text("The file has switched this server off."))
                if (earlier := first.setdefault(entry.name, entry)) is entry:
                    servers.append(self._server(entry))
                elif earlier.stated != entry.stated:
                    raise Invalid(Text("{source} already has the name {name}.", source=earlier.source, name=entry.name))
        return servers

    def _server(self, entry: Entry) -> _Server:
        if stored := find_connections(self._actor, "mcp").filter(name=entry.name, team=self._options.team).first():
            try:
                return self._changed(entry, stored)
            except Refusal as refusal:
                kept = Text(
                    "The connection {name} is used as it is. {cause}", name=entry.name, cause=reason_of(refusal)
                )
                self._reading.warnings.append(Note(entry.source, kept))
                return _Server(entry.source, stored.unsealed())
        if Connection.objects.filter(name=entry.name).exists():
            raise Invalid(Text("A connection is already called {name}.", name=entry.name))
        # Refuse a command first, since mending the entry's other faults would not help.
        self._refuse_command(isinstance(entry.stated, dict) and entry.stated.get("command"))
        if not policy.may(self._actor, Verb.CHANGE, Thing.CONNECTION, self._options.team):
            raise Invalid(Text("Only an owner or an admin can create the connection {name}.", name=entry.name))
        settings = connection_settings(entry, self._around)
        connection = UnsealedConnection.parse(settings)
        self._refuse_command(connection.command)
        return _Server(entry.source, connection, new=settings)

    def _changed(self, entry: Entry, stored: Connection) -> _Server:
        policy.require(self._actor, Verb.CHANGE, stored)
        stated, before = connection_settings(entry, self._around), readable_settings(stored)
        self._refuse_command(stated.get("command") or stored.command)
        if stated.get("url", "") != stored.url:
            stated = _NO_ADDRESS | stated
        connection = UnsealedConnection.parse(before | stated)
        changes = {name: value for name, value in stated.items() if getattr(connection, name) != before.get(name)}
        if changes and not self._options.publish and skill_counts(self._actor)[stored.name]:
            message = Text(
                "The file changes its {fields}. Skills use it, so that needs --publish, or an edit on its page.",
                fields=", ".join(changes),
            )
            raise Invalid(message)
        return _Server(entry.source, connection, changes=changes)

    def _refuse_command(self, command: object) -> None:
        if command and not policy.may(self._actor, Verb.ADD_CODE, Thing.SKILL):
            raise Invalid(Text("{problem} {advice}", problem=COMMAND_IS_CODE, advice=HOW_CODE_ENTERS))


def _listing(server: _Server) -> list[dict[str, Any]] | Failure:
    try:
        return tools_of(server.connection)
    except Failure as failure:
        return failure


def _why_not_listed(actor: Actor, failure: Failure) -> Text:
    cause = failure.summary
    if failure.raw and policy.may(actor, Verb.ADD_CODE, Thing.SKILL):
        cause = Text("{problem} {advice}", problem=cause, advice=failure.raw[-_OUTPUT_CHARS:])
    return Text("The tools could not be listed. {cause}", cause=cause)


def _is_wanted(connection: str, plan: Plan, options: Options) -> bool:
    """Someone who picks some of the skills does not want the connections of the others."""
    if options.only is None and not options.unpicked:
        return True
    return any(item.found.connection == connection for item in plan.items)


def _describe_change(server: _Server) -> Text:
    connection = server.connection
    if server.changes:
        return Text(
            "The connection {name} gets a new {fields}.", name=connection.name, fields=", ".join(server.changes)
        )
    address = connection.url or command_line(connection.command, connection.args, connection.env)
    return Text("The connection {name} is new: {address}", name=connection.name, address=address)
