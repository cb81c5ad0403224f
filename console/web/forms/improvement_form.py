"""The form that starts an improvement, and the card that holds it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django import forms
from django.utils.translation import gettext_lazy

from agents_app.evaluations.improving import selectors
from agents_app.evaluations.selectors import default_model
from console.web.forms import choices
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, may
from skills_app.connections.selectors import connection_names

if TYPE_CHECKING:
    from skills_app.models import Skill


class ImprovementForm(forms.Form):
    prefix = "improve"

    connection = forms.ChoiceField(label=gettext_lazy("Model connection"))
    model = forms.CharField(label=gettext_lazy("Model"), max_length=200)

    def __init__(self, who: Actor, skill: Skill, data: Any = None) -> None:
        connection, model = default_model(who, skill)
        super().__init__(data, initial={"connection": connection, "model": model})
        models = connection_names(who, "openai", team=skill.team_id)
        choices.offer(self, "connection", {name: name for name in models})


def improvement_card(who: Actor, skill: Skill, form: ImprovementForm | None = None) -> dict[str, Any]:
    """The context of improvements/card.html."""
    card: dict[str, Any] = {"latest": selectors.find_improvements(who, skill.name)[:3]}
    if may(who, Verb.CHANGE, Thing.EVALUATION, skill.team_id):
        split = selectors.split_cases(who, skill)
        refusal = selectors.obstacle(who, skill, split)
        card |= {"form": form or ImprovementForm(who, skill), "split": split, "obstacle": refusal and refusal.message}
    return {"improving": card}
