"""Deleting a team. It is in this app because it must first check that the team has no agent."""

from django.db.models import F, Func, TextField, Value
from django.db.models.functions import Cast

from agents_app.call_log.statistics.deleted_teams import disown_figures
from agents_app.models import Agent, ChangeRequest, Folder
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb
from skills_app.accounts.selectors import get_team
from skills_app.changes.transaction import change
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.names import DEFAULT_TEAM, TEAM_PREFIX
from skills_app.models import AuditRecord, Connection, Skill, Webhook
from skills_app.models.teams import Owned


def delete_team(actor: Actor, name: str) -> None:
    """Its groups, imports and allowlist entries go with it, so that a new team of that name inherits none of them."""
    with change(actor) as edit:
        team = get_team(actor, name)
        policy.require(actor, Verb.ESTABLISH, team)
        if name == DEFAULT_TEAM:
            raise Conflict(Text("The default team cannot be deleted."))
        for model in (Skill, Agent, Connection, Webhook):
            if owned := list(model.objects.filter(team=team).values_list("name", flat=True)[:5]):
                message = Text("The team still has {names}.", names=", ".join(owned))
                raise Conflict(message, Text("Move them to another team first."))
        if open_to_it := [agent.name for agent in Agent.objects.all() if name in agent.settings.sign_in_teams]:
            message = Text("Sign-in to {names} is limited to this team's members.", names=", ".join(open_to_it[:5]))
            raise Conflict(message, Text("Take the team out of each agent's settings first."))
        for kind in Owned.__subclasses__():
            kind._default_manager.filter(team=team).delete()
        for skill in Skill.objects.filter(allowlist__contains=[TEAM_PREFIX + name]):
            before = {"allowlist": skill.allowlist}
            skill.allowlist = [entry for entry in skill.allowlist if entry != TEAM_PREFIX + name]
            edit.save(skill)
            edit.record("skill.update", skill=skill.name, before=before, after={"allowlist": skill.allowlist})
        _leave_history_to_admins(name)
        disown_figures(name)
        edit.record("team.delete", target=name, team=AuditRecord.DELETED_TEAM)
        team.delete()


def _leave_history_to_admins(name: str) -> None:
    """These records name the team, so a new team of the same name could otherwise read them."""
    deleted = AuditRecord.DELETED_TEAM
    AuditRecord.objects.filter(team=name).update(team=deleted)
    renamed = Func(F("teams"), Value(name), Value(deleted), function="array_replace")
    for model in (ChangeRequest, Folder):
        model.objects.filter(teams__contains=[name]).update(teams=renamed)
    requests = ChangeRequest.objects.alias(text=Cast("effects", TextField())).only("effects")
    for request in requests.filter(text__contains=jsontext.dumps(name)):
        for effect in request.effects:
            effect["teams"] = [deleted if team == name else team for team in effect["teams"]]
        request.save(update_fields=["effects"])
