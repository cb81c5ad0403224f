"""The `team` field that skills, agents, connections and webhooks share."""

from typing import Any

from pydantic import Field

from agents_app.releases.transfers import transfer
from console.api.base import take_fields
from skills_app.accounts.actor import Actor
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict


class InTeam(Strict):
    team: str = Field("", description="The team that owns it. By default your only team, else `default`.")


def take_team(data: dict[str, Any]) -> str:
    return str(take_fields(data, InTeam).team)


def move_if_asked(actor: Actor, changes: dict[str, Any], kind: str, row: Any, revision: int | None = None) -> bool:
    """Take `team` out of a PATCH, and move the row if it names another team. Returns whether it did.

    `kind` is a field of `Things`. `revision` is the one that a skill is expected to have.
    """
    team = take_team(changes)
    if team in ("", row.team_id):
        return False
    if changes:  # Otherwise half of the request could take effect.
        raise Invalid.about("team", Text("Change the team in a request of its own."))
    transfer(actor, team, {kind: [row.name]}, None if revision is None else {row.name: revision})
    return True
