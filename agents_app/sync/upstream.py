"""Notices when an MCP server changes its tools. A change becomes a version, but never goes live by itself."""

from django.db import transaction
from django.utils import timezone

from agents_app.models.imports import Upstream
from agents_app.sync.applying import apply_plan
from agents_app.sync.identity import key_of
from agents_app.sync.items import Options
from agents_app.sync.planning import make_plan
from agents_app.sync.reports import packed
from agents_app.sync.running import listed_tools, target_of
from agents_app.sync.selectors import Server, upstream_server, watched_connections, watched_tools
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor, Kind
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.transaction import Scope, change
from skills_app.core.errors import NotFound, Refusal
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.files.found import Reading, at
from skills_app.files.tools.tool_json import read_tools
from skills_app.models import Connection
from skills_app.notifications.events import UPSTREAM_CHANGED
from skills_app.notifications.outbox import notify
from skills_app.skills.selectors import get_skill

UPSTREAM_CHECK = Actor(Kind.SERVER, "upstream check")


def dismiss(actor: Actor, skill: str) -> None:
    """Stop offering a skill's upstream change. Its version stays in the history, and the next change is offered."""
    policy.require(actor, Verb.CHANGE, Thing.UPSTREAM)
    with change(actor, Scope.SKILLS) as edit:
        found = get_skill(actor, skill)
        policy.require(actor, Verb.CHANGE, Thing.UPSTREAM, found.team_id)
        if found.origins.filter(offered=True).update(offered=False):
            edit.record("upstream.dismiss", skill=skill)


def check_all() -> None:
    for connection in watched_connections(UPSTREAM_CHECK):
        check(UPSTREAM_CHECK, connection.name)


def check(actor: Actor, name: str) -> Server:
    """Whoever asks for the check, the versions that it makes are recorded as the server's own."""
    policy.require(actor, Verb.CHANGE, Thing.UPSTREAM)
    connection = watched_connections(actor).filter(name=name).first()
    if connection is None:
        raise NotFound(Text("No tools were imported from an MCP connection called {name}.", name=name))
    policy.require(actor, Verb.CHANGE, Thing.UPSTREAM, connection.team_id)
    state, _ = Upstream.objects.get_or_create(connection=connection)
    try:
        tools = jsontext.loads(listed_tools(UPSTREAM_CHECK, name)[1])["tools"]
    except (Refusal, ValueError) as error:
        state.problem, state.checked_at = packed(error.args[0]), timezone.now()
        state.save(update_fields=["problem", "checked_at"])
    else:
        _offer_changes(connection, tools)
    return upstream_server(actor, connection)


@transaction.atomic
def _offer_changes(connection: Connection, tools: list[dict[str, object]]) -> None:
    """One transaction, so that a change is announced exactly once even when two checks overlap."""
    state = Upstream.objects.select_for_update().get(connection=connection)
    watched, reading = watched_tools(UPSTREAM_CHECK, connection), Reading()
    options = Options(connection.name, team=connection.team_id)
    read_tools(connection.name, tools, target_of(UPSTREAM_CHECK, options), reading)
    listed = [key_of(found)[1] for found in reading.found]
    reading.found = [found for found in reading.found if key_of(found)[1] in watched]
    plan = make_plan(UPSTREAM_CHECK, reading, options)
    apply_plan(UPSTREAM_CHECK, plan, offered=True)
    changed = [item.name for item in plan.items if item.draft]
    missing = sorted(watched[original] for original in watched.keys() - set(listed))
    added = sorted(set(listed) - set(listed if state.tools is None else state.tools) - watched.keys())
    if changed or added or set(missing) - set(state.missing):
        notify(UPSTREAM_CHANGED, {"connection": connection.name, "skills": changed, "added": added, "missing": missing})
    state.problem = next((packed(at(*note)) for note in reading.skipped), None)
    state.tools, state.missing, state.checked_at = listed, missing, timezone.now()
    state.save()
