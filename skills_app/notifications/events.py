"""The events that a webhook can subscribe to, and the message for each."""

from collections.abc import Mapping
from typing import Any

from skills_app.core.text import Text

GUARD_ROLLBACK, APPROVAL_WAITING, UPSTREAM_CHANGED = "rollout.guard_rollback", "approval.waiting", "upstream.changed"
CALL_CONFLICT = "call.conflict"
EVENTS = (GUARD_ROLLBACK, APPROVAL_WAITING, CALL_CONFLICT, UPSTREAM_CHANGED)
TEST = "webhook.test"


def announcement(event: str, data: Mapping[str, Any]) -> tuple[Text, str]:
    """What a person is told, and the console's page for it."""
    if event == GUARD_ROLLBACK:
        text = Text(
            "The guard ended the rollout of {skill} v{version} at {percent}%, because its calls were failing.",
            skill=data["skill"],
            version=data["version"],
            percent=data["percent"],
        )
        return text, f"/skills/{data['skill']}/rollout"
    if event == APPROVAL_WAITING:
        text = Text("A call to {skill} by {agent} is waiting for approval.", skill=data["skill"], agent=data["agent"])
        return text, f"/calls/{data['call_id']}"
    if event == CALL_CONFLICT:
        text = Text("A late answer from {skill} contradicts what an operator recorded.", skill=data["skill"])
        return text, f"/calls/{data['call_id']}"
    if event == UPSTREAM_CHANGED:
        return Text("The tools behind the connection {name} have changed.", name=data["connection"]), "/imports"
    return Text("This is a test message."), "/notifications"
