"""The forms that create and set up an agent."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from agents_app.agents.settings import AgentSettings
from console.web.forms import choices
from console.web.forms.fields import JsonField, TextField, line, number, textarea
from console.web.forms.merging import MergingForm


class NewAgentForm(forms.Form):
    name = line(_("Name"), _("It cannot be changed later."), "support-bot", required=True)
    description = line(_("Description"))


class AgentSettingsForm(MergingForm):
    description = TextField(label=_("Description"), required=False, widget=textarea(2))
    enabled = forms.BooleanField(
        label=_("This agent is on"), required=False, help_text=_("While it is off, its keys are refused.")
    )
    rate_limit = number(_("Most calls a minute"), _("Empty means no limit."))
    skill_limit = number(_("Most skills for one message"), _("Applies when skills are selected by message."))
    find_skills = forms.BooleanField(
        label=_("Let the model search for skills that were left out"),
        required=False,
        help_text=_("Adds the find_skills tool to each selection."),
    )
    mcp_search_only = forms.BooleanField(
        label=_("MCP search mode"),
        required=False,
        help_text=_("MCP clients see only find_skills and call_skill. It suits a long list of skills."),
    )
    sign_in = forms.BooleanField(
        label=_("Let people sign in from an MCP client"),
        required=False,
        help_text=_("They need no console role. Each call then carries the person's own, verified name."),
    )
    sign_in_teams = forms.MultipleChoiceField(
        label=_("Only members of"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("With no team chosen, everyone who can sign in to this server can use the agent."),
    )
    connection = forms.ChoiceField(label=_("Model connection"), required=False)
    model = line(_("Model"), mono=True)
    system_prompt = TextField(label=_("System prompt"), required=False, widget=textarea(6))
    max_turns = number(_("Most model turns for one answer"))
    time_zone = line(_("Time zone"), _("So that the model knows what day it is."), "Asia/Shanghai")
    extra_body = JsonField(
        label=_("Extra request fields"), required=False, widget=textarea(2, mono=True, placeholder='{"temperature": 0}')
    )

    def __init__(
        self, data: QueryDict | None, settings: AgentSettings, model_connections: list[str], teams: list[str]
    ) -> None:
        super().__init__(data, initial=settings.model_dump() | {"extra_body": settings.extra_body or None})
        choices.offer(self, "connection", {"": _("None")} | {name: name for name in model_connections})
        if offered := sorted({*teams, *settings.sign_in_teams}):
            choices.offer(self, "sign_in_teams", {name: name for name in offered})
        else:
            del self.fields["sign_in_teams"]

    def values(self) -> dict[str, Any]:
        """The settings to store. A field that was left empty gets its default."""
        defaults = AgentSettings().model_dump()
        return {name: defaults[name] if value in (None, "") else value for name, value in self.cleaned_data.items()}
