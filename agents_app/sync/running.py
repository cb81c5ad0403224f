"""From a file, a folder or an MCP server to skills in the store."""

from dataclasses import replace

from agents_app.agents.connection_checks import tools_of
from agents_app.sync.applying import Progress, apply_plan
from agents_app.sync.items import Options, Plan
from agents_app.sync.planning import make_plan
from agents_app.sync.reports import Report, report_of
from agents_app.sync.servers import plan_servers
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.connections.selectors import get_connection
from skills_app.core.errors import Invalid, NotFound
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.executors.base import Failure
from skills_app.files.found import Note, Target
from skills_app.files.reader import read_tree
from skills_app.files.tools.mcp_servers import read_servers
from skills_app.files.trees import Tree
from skills_app.models import Connection


def run_import(
    actor: Actor,
    tree: Tree,
    options: Options,
    *,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Report:
    options = with_team(actor, options)
    servers = read_servers(tree)
    plan = plan_servers(actor, servers, tree.variables, options) if servers else _plan_files(actor, tree, options)
    if not dry_run:
        apply_plan(actor, plan, progress)
    return report_of(plan)


def _plan_files(actor: Actor, tree: Tree, options: Options) -> Plan:
    reading = read_tree(tree, target_of(actor, options))
    if options.connection and any(f.shape == "tool" and "executor" not in f.fields for f in reading.found):
        reason = Text("Tool JSON names no paths, so an HTTP connection cannot run it. New tools are client-run.")
        reading.warnings.append(Note(options.connection, reason))
    return make_plan(actor, reading, options)


def with_team(actor: Actor, options: Options) -> Options:
    """The options with their team settled. It refuses an actor who may not import there."""
    policy.require(actor, Verb.CHANGE, Thing.IMPORT)
    of_connection = _connection(actor, options.connection).team_id if options.connection else ""
    team = policy.team_for_new(actor, Thing.IMPORT, options.team or of_connection)
    if of_connection not in ("", team):
        raise Invalid.about("connection", Text("A skill can use only its own team's connections."))
    return replace(options, team=team)


def target_of(actor: Actor, options: Options) -> Target | None:
    if not options.connection:
        return None
    connection = _connection(actor, options.connection)
    headers = frozenset(name.lower() for name in connection.header_names)
    return Target(
        connection.name,
        connection.kind,
        connection.url,
        headers,
        options.base_path,
        frozenset(connection.query_names),
        connection.result_path,
    )


def listed_tools(actor: Actor, name: str) -> tuple[str, bytes]:
    """The name and content of a file that holds an MCP server's tools.

    A preview keeps that file, so the import gets the same tools even if the server changes them in between.
    """
    policy.require(actor, Verb.CHANGE, Thing.IMPORT)
    connection = _connection(actor, name) if name else None
    if connection is None or connection.kind != "mcp":
        raise Invalid.about("file", Text("Choose a file, or an MCP connection to take the tools from."))
    policy.require(actor, Verb.CHANGE, Thing.IMPORT, connection.team_id)
    try:
        tools = tools_of(connection.unsealed())
    except Failure as failure:
        message = Text("The tools could not be listed. {cause}", cause=failure.summary)
        raise Invalid(message, fields={"connection": [message]}, code="DOWNSTREAM_ERROR") from None
    return f"{name}.json", jsontext.encode({"tools": tools})


def _connection(actor: Actor, name: str) -> Connection:
    try:
        return get_connection(actor, name)
    except NotFound as missing:
        raise Invalid.about("connection", missing.message) from None
