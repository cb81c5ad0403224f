"""The audit log's actions and changes, as a person reads them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.utils.translation import gettext_lazy as _

from skills_app.changes.selectors import SWITCHES, Switch
from skills_app.core.values.jsontext import dumps

if TYPE_CHECKING:
    from skills_app.models import AuditRecord

ACTIONS = {
    "skill.create": _("Created a skill"),
    "skill.update": _("Changed a skill"),
    "skill.switch_off": _("Switched a skill off"),
    "skill.switch_on": _("Switched a skill on"),
    "skill.archive": _("Archived a skill"),
    "skill.unarchive": _("Restored a skill"),
    "skill.gate_on": _("Required a passing evaluation"),
    "skill.gate_off": _("Stopped requiring an evaluation"),
    "version.create": _("Saved a version"),
    "skill.publish": _("Published a version"),
    "skill.rollback": _("Rolled back a skill"),
    "rollout.set": _("Set a rollout"),
    "rollout.end": _("Ended a rollout"),
    "rollout.guard_rollback": _("The guard ended a rollout"),
    "publish.guard_rollback": _("The guard rolled back a published version"),
    "skill.failing": _("Found that a skill is failing"),
    "skill.recovered": _("Found that a skill works again"),
    "gate.override": _("Released without a passing evaluation"),
    "replay.start": _("Started a replay"),
    "evaluation.start": _("Started an evaluation"),
    "improvement.start": _("Started improving the description"),
    "improvement.cancel": _("Stopped improving the description"),
    "evaluation.cancel": _("Cancelled an evaluation"),
    "case.create": _("Added a test case"),
    "case.update": _("Changed a test case"),
    "case.delete": _("Deleted a test case"),
    "case.import": _("Imported test cases"),
    "folder.apply": _("Applied a folder"),
    "upstream.dismiss": _("Dismissed an upstream change"),
    "group.create": _("Created a group"),
    "group.update": _("Changed a group"),
    "group.delete": _("Deleted a group"),
    "change.request": _("Asked for review"),
    "change.approve": _("Approved a change"),
    "change.decline": _("Declined a change"),
    "change.withdraw": _("Withdrew a change"),
    "team.update": _("Switched review on or off"),
    "call.approve": _("Approved a call"),
    "call.decline": _("Declined a call"),
    "call.cancel": _("Cancelled a call"),
    "call.reveal": _("Revealed a held call's sensitive values"),
    "call.settle": _("Recorded an action's outcome"),
    "call.conflict": _("Found that a late answer contradicts a finding"),
    "call.conflict_resolved": _("Dealt with a contradicted finding"),
    "agent.create": _("Created an agent"),
    "agent.update": _("Changed an agent"),
    "agent.switch_off": _("Switched an agent off"),
    "agent.switch_on": _("Switched an agent on"),
    "key.create": _("Made an agent's key"),
    "key.revoke": _("Revoked an agent's key"),
    "connection.create": _("Created a connection"),
    "connection.update": _("Changed a connection"),
    "connection.delete": _("Deleted a connection"),
    "webhook.create": _("Created a webhook"),
    "webhook.update": _("Changed a webhook"),
    "webhook.switch_off": _("Switched a webhook off"),
    "webhook.switch_on": _("Switched a webhook on"),
    "webhook.delete": _("Deleted a webhook"),
    "user.create": _("Added a person"),
    "user.update": _("Changed a person"),
    "user.deactivate": _("Deactivated a person"),
    "user.activate": _("Activated a person"),
    "user.delete": _("Deleted a person"),
    "user.password_link": _("Made a password link"),
    "grant.connect": _("Connected an account"),
    "grant.disconnect": _("Disconnected an account"),
    "client.connect": _("Connected a client"),
    "client.disconnect": _("Disconnected a client"),
    "sign_on_group.set": _("Gave a sign-on group a role"),
    "sign_on_group.remove": _("Took a sign-on group's role away"),
    "token.create": _("Made a token"),
    "token.revoke": _("Revoked a token"),
    "retention.update": _("Changed the retention"),
    "end_user.erase": _("Erased an end user"),
    "store.restore": _("Restored a backup"),
}
TEAM_ACTIONS = {
    "team.create": _("Created a team"),
    "team.delete": _("Deleted a team"),
    "team.hand_over": _("Handed something to another team"),
    "member.set": _("Gave a member a role"),
    "member.remove": _("Removed a member"),
    "skill.move": _("Moved a skill to another team"),
    "agent.move": _("Moved an agent to another team"),
    "connection.move": _("Moved a connection to another team"),
    "webhook.move": _("Moved a webhook to another team"),
}
# More exact words for an update that changed only this one field.
_ONE_FIELD = {
    ("skill.update", "allowlist"): _("Changed who may call a skill"),
    ("user.update", "role"): _("Changed a person's role"),
}
_BRIEF_CHARS = 24


@dataclass(frozen=True)
class FieldChange:
    name: str
    before: Any
    after: Any

    @cached_property
    def old(self) -> str:
        return _as_text(self.before)

    @cached_property
    def new(self) -> str:
        return _as_text(self.after)

    @property
    def is_short(self) -> bool:
        return max(len(self.old), len(self.new)) <= _BRIEF_CHARS

    @property
    def brief(self) -> str:
        """The change on one line, or only the field's name if its values are long."""
        return f"{self.name}: {' → '.join(filter(None, (self.old, self.new)))}" if self.is_short else self.name


@dataclass(frozen=True)
class Entry:
    record: AuditRecord

    @property
    def action(self) -> object:
        """The most exact name for what was done."""
        action = self.record.action
        flipped = [Switch(action, change.name, change.after) for change in self.changes]
        if switch := next((name for name, switch in SWITCHES.items() if switch in flipped), None):
            return ACTIONS[switch]
        only_field = self.changes[0].name if len(self.changes) == 1 else ""
        return _ONE_FIELD.get((action, only_field)) or ACTIONS.get(action) or TEAM_ACTIONS.get(action, action)

    @property
    def call_id(self) -> str:
        return self.record.target if self.record.action.startswith("call.") else ""

    @property
    def request_id(self) -> str:
        return self.record.target.removeprefix("#") if self.record.action.startswith("change.") else ""

    @cached_property
    def changes(self) -> list[FieldChange]:
        before, after = (_fields(side) for side in (self.record.before, self.record.after))
        changes = (FieldChange(name, before.get(name), after.get(name)) for name in before | after)
        return [each for each in changes if each.before != each.after and (each.before, each.after) != (None, "")]


def _fields(side: Any) -> dict[str, Any]:
    return side if isinstance(side, dict) else {} if side is None else {"value": side}


def _as_text(value: Any) -> str:
    text = "" if value is None else dumps(value)
    return text[1:-1] if value and isinstance(value, str) else text
