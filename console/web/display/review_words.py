"""A change request, as a person reads it."""

from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy

from agents_app.review.effects import Effect
from skills_app.accounts.policy import Thing
from skills_app.core.definition.diff import FieldChange
from skills_app.core.values.jsontext import dumps
from skills_app.core.values.names import EVERYONE

STATUSES = {
    "waiting": (gettext_lazy("Waiting for review"), "warn"),
    "approved": (pgettext_lazy("change request", "Approved"), "good"),
    "declined": (pgettext_lazy("change request", "Declined"), "bad"),
    "withdrawn": (pgettext_lazy("change request", "Withdrawn"), ""),
    "stale": (pgettext_lazy("change request", "Out of date"), ""),
}

# The labels of fields. A field that is not listed is shown by its name in the API.
_FIELDS = {
    "enabled": gettext_lazy("Switched on"),
    "archived": gettext_lazy("Archived"),
    "allowlist": gettext_lazy("Open to"),
    "group_agents": gettext_lazy("Open through its group to"),
    "gets_skills_open_to_all": gettext_lazy("Gets the skills that are open to every agent"),
    "agents": gettext_lazy("Granted to"),
    "require_evaluation": gettext_lazy("Require a passing evaluation"),
    "require_review": gettext_lazy("Require review"),
    "live_version": gettext_lazy("Live version"),
    "guard": gettext_lazy("Guard"),
    "team": gettext_lazy("Team"),
    "description": gettext_lazy("Description"),
    "keywords": gettext_lazy("Trigger keywords"),
    "url": "URL",
    "rollout.version": gettext_lazy("Candidate"),
    "rollout.percent": gettext_lazy("Share on the candidate"),
    "rollout.agents": gettext_lazy("Agents always on the candidate"),
    "rollout.users": gettext_lazy("Users always on the candidate"),
    "rollout.guard": gettext_lazy("Guard of the rollout"),
    "rollout.ramp": gettext_lazy("Automatic ramp"),
    "rollout.overridden": gettext_lazy("Gate overridden"),
}
_SHORT_CHARS = 80


def title(effects: Sequence[Effect]) -> str:
    first = headline(effects[0]) if effects else _("A change")
    return _("%(first)s, and %(count)d more") % {"first": first, "count": len(effects) - 1} if effects[1:] else first


def headline(effect: Effect) -> str:
    """One line that names the most important thing that the change does to its subject."""
    after = {change.field: change.after for change in effect.changes}
    values = {"name": effect.name, **(after.get("rollout") or {})}
    if effect.thing is Thing.TEAM:
        text = _("Switch review on") if after.get("require_review") else _("Switch review off")
    elif effect.thing is Thing.GROUP and "agents" in after:
        text = _("Change who may call the group %(name)s")
    elif effect.is_new:
        text = _("Create %(name)s")
    elif "team" in after:
        text = _("Move %(name)s to %(team)s")
        values["team"] = after["team"]
    elif after.get("live_version"):
        text = _("Publish %(name)s v%(version)d")
        values["version"] = after["live_version"]
    elif ramp := values.get("ramp"):
        text = _("Roll out %(name)s v%(version)d, ramping up to %(percent)d%%")
        values["percent"] = max(values["percent"], *ramp["steps"])
    elif after.get("rollout"):
        text = _("Roll out %(name)s v%(version)d to %(percent)d%%")
    elif after.get("archived") is False:
        text = _("Restore %(name)s")
    elif after.get("enabled"):
        text = _("Switch on %(name)s")
    elif "allowlist" in after or "group_agents" in after:
        text = _("Change who may call %(name)s")
    else:
        text = _("Change %(name)s")
    return text % values


def rows(effect: Effect) -> list[dict[str, Any]]:
    """Each changed setting, with its two values in words."""
    found = []
    for change in (part for each in effect.changes for part in _split_rollout(each)):
        old, new = (_as_text(change.field, side) for side in (change.before, change.after))
        label = _FIELDS.get(change.field, change.field)
        is_short = max(len(old), len(new)) <= _SHORT_CHARS
        found.append(
            {"label": label, "old": old, "new": new, "stays": change.before == change.after, "is_short": is_short}
        )
    return found


def _split_rollout(change: FieldChange) -> list[FieldChange]:
    """Split a change of rollout into one for each setting, including the settings that stay the same.

    For a rollout that ends, only its version and percentage are shown. Any other change is returned as it is.
    """
    if change.field != "rollout":
        return [change]
    before, after = change.before or {}, change.after or {}
    parts = [FieldChange(name, before.get(name), after.get(name)) for name in after or ("version", "percent")]
    shown = (part for part in parts if part.before or part.after or part.field in ("percent", "guard"))
    return [part._replace(field=f"rollout.{part.field}") for part in shown]


def _as_text(field: str, value: Any) -> str:
    match value:
        case None | []:
            return ""
        case bool():
            return _("Yes") if value else _("No")
        case int() if field.endswith("version"):
            return f"v{value}"
        case int() if field.endswith("percent"):
            return f"{value}%"
        case str():
            return value
        case list() if all(isinstance(item, str) for item in value):
            return ", ".join(_("every agent") if (field, item) == ("allowlist", EVERYONE) else item for item in value)
        case {"steps": steps, "minutes": minutes, "subjects": subjects} if field == "rollout.ramp":
            values = {"steps": ", ".join(f"{step}%" for step in steps), "minutes": minutes, "subjects": subjects}
            if subjects:
                return _("%(steps)s, with at least %(minutes)g minutes and %(subjects)d subjects at each") % values
            return _("%(steps)s, with at least %(minutes)g minutes at each") % values
    return dumps(value)
