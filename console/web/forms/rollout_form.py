"""The form that starts or changes a rollout."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from django import forms
from django.utils.translation import gettext_lazy

from agents_app.agents.selectors import agents_allowed
from agents_app.releases import rollouts
from agents_app.releases.ramp import Ramp
from agents_app.releases.selectors import get_rollout, releasable_version_labels
from console.web.forms import choices
from console.web.forms.fields import LinesField, textarea
from console.web.forms.merging import MergingForm
from skills_app.accounts.actor import Actor
from skills_app.core.errors import Invalid
from skills_app.core.text import Text

if TYPE_CHECKING:
    from skills_app.models import Skill

FIRST_PERCENT = 10

_SEPARATORS = ",;，；、\n"
_ID = re.compile(rf'\s*("(?:\\.|[^"\\])*"(?=\s*(?:[{_SEPARATORS}]|$))|[^{_SEPARATORS}]+)')


class IdsField(LinesField):
    """Ids separated by commas or new lines. An id that contains a comma is written in double quotes, as in JSON."""

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, list):
            value = [text if self.clean(text) == [text] else json.dumps(text, ensure_ascii=False) for text in value]
        return super().prepare_value(value)

    def clean(self, value: Any) -> list[str]:
        ids = (_unquoted(text.strip()) for text in _ID.findall(value or ""))
        return list(dict.fromkeys(filter(None, ids)))


def _unquoted(text: str) -> str:
    with suppress(ValueError):
        if text.startswith('"'):
            return json.loads(text)
    return text


class RolloutForm(MergingForm):
    """Rolls out version `number`. If that version is already the candidate, edits are merged into its rollout."""

    override = forms.CharField(
        label=gettext_lazy("Reason for overriding the gate"),
        help_text=gettext_lazy("It goes into the audit log."),
        required=False,
        max_length=2000,
    )
    version = forms.TypedChoiceField(label=gettext_lazy("Version"), coerce=int)
    percent = forms.IntegerField(label=gettext_lazy("Percentage"), min_value=0, max_value=100)
    agents = forms.MultipleChoiceField(
        label=gettext_lazy("Agents"), required=False, widget=forms.CheckboxSelectMultiple
    )
    users = IdsField(
        label=gettext_lazy("Users"),
        help_text=gettext_lazy("Ids, separated by commas or one on each line."),
        required=False,
        widget=textarea(2),
    )
    guard = forms.BooleanField(
        label=gettext_lazy("Guard"),
        help_text=gettext_lazy("Ends the rollout by itself if the candidate does harm."),
        required=False,
    )
    ramp = forms.BooleanField(
        label=gettext_lazy("Raise it automatically"),
        help_text=gettext_lazy("Too little data holds a step. The ramp never publishes."),
        required=False,
    )
    ramp_steps = forms.CharField(label=gettext_lazy("Steps, in percent"), required=False, max_length=200)
    ramp_minutes = forms.FloatField(label=gettext_lazy("Minutes a step"), required=False)
    ramp_subjects = forms.IntegerField(
        label=gettext_lazy("Subjects a step"),
        required=False,
        widget=forms.NumberInput({"placeholder": gettext_lazy("Automatic")}),
    )

    def __init__(self, actor: Actor, skill: Skill, number: int | None, data: Any = None) -> None:
        plan = rollouts.describe_rollout(get_rollout(actor, skill)) or {}
        super().__init__(data, initial=_as_form_values(plan) if plan and plan["version"] == number else None)
        # A new rollout starts with the same pinned agents and users as the running one.
        pins = {"agents": plan.get("agents", []), "users": plan.get("users", [])}
        for name, value in _as_form_values({"version": number, "percent": FIRST_PERCENT, "guard": True} | pins).items():
            self.fields[name].initial = value
        self.versions = {
            other: " · ".join(filter(None, [f"v{other}", label, note[:40]]))
            for other, label, note in releasable_version_labels(actor, skill)
        }
        choices.offer(self, "version", ({} if number in self.versions else {"": "\N{EN DASH}"}) | self.versions)
        named = {*agents_allowed(actor, skill), *pins["agents"]}
        choices.offer(self, "agents", {name: name for name in sorted(named)})

    def plan(self) -> dict[str, Any]:
        typed = self.cleaned_data
        plan = {field: typed[field] for field in ("version", "percent", "agents", "users", "guard", "override")}
        if not typed["ramp"]:
            return plan
        words = re.findall(r"[^\s,;%，、；％]+", typed["ramp_steps"])
        if not all(map(str.isdecimal, words)):
            raise Invalid.about("ramp.steps", Text("Give whole percentages, such as 5, 25, 50, 100."))
        limits = {"minutes": typed["ramp_minutes"], "subjects": typed["ramp_subjects"]}
        return plan | {"ramp": {"steps": list(map(int, words)), **limits}}


def _as_form_values(plan: dict[str, Any]) -> dict[str, Any]:
    ramp = Ramp.parse(plan.get("ramp", {}))
    return plan | {
        "ramp": "ramp" in plan,
        "ramp_steps": ", ".join(map(str, ramp.steps)),
        "ramp_minutes": f"{ramp.minutes:g}",
        "ramp_subjects": ramp.subjects,
    }
