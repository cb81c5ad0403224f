"""From a file, a folder or an MCP server to skills in the store."""

from agents_app.agents.connection_checks import tools_of
from agents_app.sync.applying import Progress, apply_plan
from agents_app.sync.items import Options
from agents_app.sync.planning import make_plan
from agents_app.sync.reports import Report, report_of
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
    policy.require(actor, Verb.CHANGE, Thing.IMPORT)
    reading = read_tree(tree, target_of(actor, options))
    if options.connection and any(f.shape == "tool" and "executor" not in f.fields for f in reading.found):
        reason = Text("Tool JSON names no paths, so an HTTP connection cannot run it. New tools are client-run.")
        reading.warnings.append(Note(options.connection, reason))
    plan = make_plan(actor, reading, options)
    if not dry_run:
        apply_plan(actor, plan, progress)
    return report_of(plan)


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
