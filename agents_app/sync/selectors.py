"""Reading imports and upstream changes, on behalf of an actor."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from agents_app.models.imports import Import, Origin, Upstream
from agents_app.sync.reports import CUT_SHORT, packed, unpacked
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.connections.selectors import find_connections
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.models import Connection
from skills_app.skills.selectors import visible_skills


@dataclass(frozen=True)
class Offer:
    """An unpublished version that was made because a tool changed on its MCP server."""

    skill: str
    version: int
    live_version: int
    connection: str
    at: datetime


@dataclass(frozen=True)
class Server:
    """An MCP server that tools were imported from, and what its last check found."""

    connection: str
    skills: int
    checked_at: datetime | None
    problem: str | None
    missing: list[str]
    not_imported: list[str]


def get_import(actor: Actor, import_id: UUID) -> Import:
    """An import whose worker has stopped is shown as failed."""
    job = policy.visible_to(actor, Import.objects.defer("content")).filter(id=import_id).first()
    if job is None:
        raise NotFound(Text("There is no such import. A preview is kept for a day."))
    if job.status == Import.RUNNING and job.updated_at < timezone.now() - Import.ABANDONED_AFTER:
        job.status, job.problem = Import.FAILED, packed(CUT_SHORT)
    return job


def recent_imports(actor: Actor, limit: int) -> QuerySet[Import]:
    """The imports that were started, newest first."""
    started = policy.visible_to(actor, Import.objects.exclude(status=Import.PREVIEWED))
    return started.defer("content", "report", "options").order_by("-updated_at")[:limit]


def granted_to_nobody(actor: Actor, names: Collection[str]) -> set[str]:
    """Those of the named skills that no agent may call."""
    skills = visible_skills(actor).filter(name__in=names, archived=False, allowlist=[], group_agents=[])
    return set(skills.values_list("name", flat=True))


def upstream_changes(actor: Actor) -> list[Offer]:
    """Newest first."""
    offers = policy.visible_to(actor, Origin.objects.offers()).order_by("-id")
    columns = ("skill__name", "version__number", "skill__live__number", "connection", "created_at")
    return [Offer(*row) for row in offers.values_list(*columns)]


def watched_connections(actor: Actor) -> QuerySet[Connection]:
    """The MCP connections that are checked for changes, by name."""
    imported = _imported_from(actor, OuterRef("name"), OuterRef("team"))
    return find_connections(actor, "mcp").filter(Exists(imported))


def watched_tools(actor: Actor, connection: Connection) -> dict[str, str]:
    """For each tool that was imported from this server, the name of its skill."""
    return dict(_imported_from(actor, connection.name, connection.team_id).values_list("original", "skill__name"))


def _imported_from(actor: Actor, connection: str | OuterRef, team: str | OuterRef) -> QuerySet[Origin]:
    """Another team's skill may name the connection too, if the connection has moved or its name has been reused."""
    origins = Origin.objects.filter(connection=connection, skill__team=team, skill__archived=False)
    return policy.visible_to(actor, origins)


def upstream_servers(actor: Actor) -> list[Server]:
    return [upstream_server(actor, connection) for connection in watched_connections(actor)]


def upstream_server(actor: Actor, connection: Connection) -> Server:
    state = policy.visible_to(actor, Upstream.objects.filter(connection=connection)).first()
    watched = watched_tools(actor, connection)
    if state is None:
        return Server(connection.name, len(watched), None, None, [], [])
    others = [name for name in state.tools or () if name not in watched]
    return Server(connection.name, len(watched), state.checked_at, unpacked(state.problem), state.missing, others)
