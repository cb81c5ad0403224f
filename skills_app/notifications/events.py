"""The events that a webhook can subscribe to, and the message for each."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

from skills_app.core.text import Text

Event = Literal[
    "skill.failing",
    "skill.recovered",
    "publish.guard_rollback",
    "rollout.guard_rollback",
    "rollout.picked_less",
    "approval.waiting",
    "change.waiting",
    "call.unknown",
    "call.conflict",
    "upstream.changed",
]
EVENTS: tuple[Event, ...] = get_args(Event)

SKILL_FAILING, SKILL_RECOVERED = "skill.failing", "skill.recovered"
PUBLISH_ROLLBACK, GUARD_ROLLBACK = "publish.guard_rollback", "rollout.guard_rollback"
PICKED_LESS = "rollout.picked_less"
APPROVAL_WAITING, CALL_UNKNOWN, CALL_CONFLICT = "approval.waiting", "call.unknown", "call.conflict"
CHANGE_WAITING = "change.waiting"
UPSTREAM_CHANGED = "upstream.changed"
TEST = "webhook.test"
ROLLBACKS = (PUBLISH_ROLLBACK, GUARD_ROLLBACK)

# Each message, and the console's page for it. Both are filled in from the event's data.
_MESSAGES = {
    SKILL_RECOVERED: (Text("{skill} is working again."), "/skills/{skill}"),
    PUBLISH_ROLLBACK: (
        Text(
            "The guard rolled {skill} back to v{restored}, which still works. No call of v{version} succeeded: {error}."
        ),
        "/skills/{skill}/versions?version={version}",
    ),
    GUARD_ROLLBACK: (
        Text("The guard ended the rollout of {skill} v{version} at {percent}%, because its calls were failing."),
        "/skills/{skill}/rollout",
    ),
    PICKED_LESS: (
        Text("Those who are offered {skill} v{version} call it clearly less often than the live version."),
        "/skills/{skill}/rollout",
    ),
    APPROVAL_WAITING: (Text("A call to {skill} by {agent} is waiting for approval."), "/calls/{call_id}"),
    CALL_UNKNOWN: (
        Text("A call to {skill} by {agent} may or may not have taken effect. Check, and record what happened."),
        "/calls/{call_id}",
    ),
    CALL_CONFLICT: (Text("A late answer from {skill} contradicts what an operator recorded."), "/calls/{call_id}"),
    TEST: (Text("This is a test message."), "/notifications"),
}
# What a chat is told when many calls have the same event.
SUMMARIES = {
    APPROVAL_WAITING: (Text("{count} calls to {skills} are waiting for approval."), "/approvals"),
    CALL_UNKNOWN: (
        Text("{count} calls to {skills} may or may not have taken effect. Check, and record what happened."),
        "/calls?status=unknown",
    ),
}


def announcement(event: str, data: Mapping[str, Any]) -> tuple[Text, str]:
    """What a person is told, and the console's page for it."""
    if event == SKILL_FAILING:
        return _failing(data)
    if event == UPSTREAM_CHANGED:
        return Text("The tools behind the connection {name} have changed.", name=data["connection"]), "/imports"
    if event == CHANGE_WAITING:
        names = ", ".join(data["names"]) + ("…" if data["count"] > len(data["names"]) else "")
        text = Text("A change to {names} by {author} is waiting for review.", names=names, author=data["author"])
        return text, f"/approvals/changes/{data['change_request_id']}"
    text, page = _MESSAGES[event]
    return Text(text.template, **data), page.format_map(data)


def _failing(data: Mapping[str, Any]) -> tuple[Text, str]:
    """The link leads to where the version can be taken back, or else to a call that failed."""
    if data["candidate"]:
        text = Text("{skill} v{version} is failing, mostly with {error}. To end its rollout:", **data)
        return text, f"/skills/{data['skill']}/rollout"
    if data["roll_back_to"]:
        text = Text("{skill} v{version} is failing, mostly with {error}. To roll back to v{roll_back_to}:", **data)
        return text, f"/skills/{data['skill']}/versions?version={data['roll_back_to']}"
    return Text("{skill} v{version} is failing, mostly with {error}.", **data), f"/calls/{data['call_id']}"
