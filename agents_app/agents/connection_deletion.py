"""Deleting a connection. It is in this app because it must first check that no agent uses the connection."""

from agents_app.agents.lookup import connection_users
from agents_app.agents.server_output import forget_notes
from agents_app.models import Agent, ConnectionRate
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb
from skills_app.changes.transaction import change
from skills_app.connections.selectors import get_connection
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.models import Skill


def delete_connection(actor: Actor, name: str) -> None:
    """Archived skills do not prevent this, since they are never deleted. Restoring one then needs a new connection."""
    with change(actor) as edit:
        connection = get_connection(actor, name)
        policy.require(actor, Verb.CHANGE, connection)
        users = connection_users(connection, Skill.objects.all(), Agent.objects.all())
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
        forget_notes(connection)
        ConnectionRate.objects.filter(connection=name).delete()
        connection.delete()
