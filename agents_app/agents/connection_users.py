"""Who uses a connection, and deleting one that nobody does."""

from typing import NamedTuple

from agents_app.models import Agent
from skills_app.accounts.actor import Actor
from skills_app.changes.transaction import change
from skills_app.connections.editing import get_connection
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.models import Skill


class Users(NamedTuple):
    skills: list[str]
    archived_skills: list[str]
    agents: list[str]


def users_of(name: str) -> Users:
    """A skill counts if any of its versions names the connection, since each version can be released."""
    skills = Skill.objects.filter(versions__connections__contains=[name]).distinct().order_by("name")
    return Users(
        skills=list(skills.filter(archived=False).values_list("name", flat=True)),
        archived_skills=list(skills.filter(archived=True).values_list("name", flat=True)),
        agents=[agent.name for agent in Agent.objects.order_by("name") if agent.settings.connection == name],
    )


def delete_connection(actor: Actor, name: str) -> None:
    """Archived skills do not stand in the way, as they stay for good. Restoring one needs the connection again."""
    with change(actor) as edit:
        connection, users = get_connection(name), users_of(name)
        if users.skills:
            raise Conflict(
                Text("These skills use the connection: {names}.", names=", ".join(users.skills[:5])),
                Text("Archive them first."),
            )
        if users.agents:
            raise Conflict(
                Text("These agents use the connection for their model: {names}.", names=", ".join(users.agents[:5])),
                Text("Choose another in their settings first."),
            )
        edit.record("connection.delete", target=name, before=connection.public())
        connection.delete()
