"""Notices when an MCP server changes its tools. A change becomes a version, but never goes live by itself."""

from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents_app.models.imports import Origin, Upstream
from agents_app.sync.applying import apply_plan
from agents_app.sync.identity import key_of
from agents_app.sync.items import Options
from agents_app.sync.planning import make_plan
from agents_app.sync.reports import packed, unpacked
from agents_app.sync.running import listed_tools, target_of
from skills_app.accounts.actor import Actor, Kind
from skills_app.changes.transaction import Scope, change
from skills_app.core.errors import NotFound, Refusal
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.files.found import Reading, at
from skills_app.files.tools import read_tools
from skills_app.models import Connection
from skills_app.notifications.events import UPSTREAM_CHANGED
from skills_app.notifications.outbox import notify

ACTOR = Actor(Kind.SERVER, "upstream check")


@dataclass(frozen=True)
class Offer:
    """An unpublished version made from a change upstream."""

    skill: str
    version: int
    live_version: int
    connection: str
    at: datetime


@dataclass(frozen=True)
class Server:
    connection: str
    skills: int
    checked_at: datetime | None
    problem: str | None
    missing: list[str]
    not_imported: list[str]


def upstream_changes() -> list[Offer]:
    columns = ("skill__name", "version__number", "skill__live__number", "connection", "created_at")
    return [Offer(*row) for row in Origin.objects.offers().order_by("-id").values_list(*columns)]


def dismiss(actor: Actor, skill: str) -> None:
    """The version stays in the skill's history, and the next change is offered again."""
    with change(actor, Scope.SKILLS) as edit:
        if Origin.objects.filter(offered=True, skill__name=jsontext.storable(skill)).update(offered=False):
            edit.record("upstream.dismiss", skill=skill)


def watched_connections() -> QuerySet[Connection]:
    imported = Origin.objects.filter(skill__archived=False).values("connection")
    return Connection.objects.filter(kind="mcp", name__in=imported).order_by("name")


def servers() -> list[Server]:
    return [server_of(connection) for connection in watched_connections()]


def server_of(connection: Connection) -> Server:
    state = Upstream.objects.filter(connection=connection).first()
    watched = _watched(connection.name)
    if state is None:
        return Server(connection.name, len(watched), None, None, [], [])
    others = [name for name in state.tools or () if name not in watched]
    return Server(connection.name, len(watched), state.checked_at, unpacked(state.problem), state.missing, others)


def check_all() -> None:
    for connection in watched_connections():
        check(connection.name)


def check(name: str) -> Server:
    connection = watched_connections().filter(name=jsontext.storable(name)).first()
    if connection is None:
        raise NotFound(Text("No tools were imported from an MCP connection called {name}.", name=name))
    state, _ = Upstream.objects.get_or_create(connection=connection)
    try:
        tools = jsontext.loads(listed_tools(name)[1])["tools"]
    except (Refusal, ValueError) as error:
        state.problem, state.checked_at = packed(error.args[0]), timezone.now()
        state.save(update_fields=["problem", "checked_at"])
    else:
        _offer_changes(connection, tools)
    return server_of(connection)


@transaction.atomic
def _offer_changes(connection: Connection, tools: list[dict[str, object]]) -> None:
    """One transaction, so that a change is announced exactly once even when two checks overlap."""
    state = Upstream.objects.select_for_update().get(connection=connection)
    watched, options, reading = _watched(connection.name), Options(connection.name), Reading()
    read_tools(connection.name, tools, target_of(options), reading)
    listed = [key_of(found)[1] for found in reading.found]
    reading.found = [found for found in reading.found if key_of(found)[1] in watched]
    plan = make_plan(reading, options)
    apply_plan(ACTOR, plan, offered=True)
    changed = [item.name for item in plan.items if item.draft]
    missing = sorted(watched[original] for original in watched.keys() - set(listed))
    added = sorted(set(listed) - set(listed if state.tools is None else state.tools) - watched.keys())
    if changed or added or set(missing) - set(state.missing):
        notify(UPSTREAM_CHANGED, {"connection": connection.name, "skills": changed, "added": added, "missing": missing})
    state.problem = next((packed(at(*note)) for note in reading.skipped), None)
    state.tools, state.missing, state.checked_at = listed, missing, timezone.now()
    state.save()


def _watched(connection: str) -> dict[str, str]:
    """The skill for each tool that was imported from the server."""
    origins = Origin.objects.filter(connection=connection, skill__archived=False)
    return dict(origins.values_list("original", "skill__name"))
