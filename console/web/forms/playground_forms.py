"""The playground's two forms: whom to act as, and a skill's arguments."""

import contextlib
import re
import secrets
from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agents_app.agents.selectors import agents_to_try
from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import load_tool
from console.web.forms.choices import offer
from console.web.forms.fields import JsonField, TextField, textarea
from skills_app.accounts.actor import Actor
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.definition.fields import Definition
from skills_app.core.errors import Invalid
from skills_app.core.schema.expectations import example
from skills_app.core.schema.shapes import Shape, Shapes
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.skills.selectors import version_labels

_RELOADS_PAGE = {"data-submit-on-change": True}
_ARGUMENT = re.compile("argument-(text|json)-(.*)")


class SetupForm(forms.Form):
    """Chooses the agent, skill, version and end user of a trial.

    The skills on offer depend on the agent, and the versions on the skill. A choice that is no longer on offer is
    replaced by the first one that is.
    """

    agent = forms.ChoiceField(label=_("Agent"), widget=forms.Select(_RELOADS_PAGE))
    skill = forms.ChoiceField(label=_("Skill"), required=False, widget=forms.Select(_RELOADS_PAGE))
    version = forms.TypedChoiceField(
        label=_("Version"), required=False, coerce=int, empty_value=None, widget=forms.Select(_RELOADS_PAGE)
    )
    user = forms.CharField(
        label=_("End user"),
        required=False,
        max_length=256,
        help_text=_("Decides the rollout's side, and bound arguments."),
    )
    conversation = forms.CharField(label=_("Conversation"), required=False, max_length=256)
    context = JsonField(label=_("Context"), required=False, widget=textarea(2, mono=True, placeholder="{}"))

    def __init__(self, actor: Actor, snapshot: Snapshot, given: Mapping[str, str], *, needs_skill: bool) -> None:
        self.snapshot = snapshot
        data = {name: given.get(name, "") for name in self.base_fields}
        own = sorted(snapshot.agents.keys() & agents_to_try(actor))
        agents = [name for name in own if snapshot.agents[name].enabled or name == data["agent"]]
        data["agent"] = _given_or_first(
            data["agent"], sorted(agents, key=lambda name: self._agent_order(name, data, needs_skill))
        )
        granted = snapshot.granted(data["agent"]) if agents else []
        skills = [*([] if needs_skill else [""]), *(skill.name for skill in granted)]
        data["skill"] = _given_or_first(data["skill"], skills)
        versions = {"": gettext("As this user gets it")} | _versions(actor, data["skill"])
        data["version"] = _given_or_first(data["version"], list(versions))
        data["conversation"] = data["conversation"] or f"playground-{secrets.token_hex(4)}"
        super().__init__(data)
        offer(self, "agent", {name: name for name in agents})
        offer(self, "skill", {name: name or gettext("None") for name in skills})
        offer(self, "version", versions)
        if not needs_skill:
            self.fields["skill"].label = gettext("Skill under test")

    def _agent_order(self, agent: str, data: Mapping[str, str], needs_skill: bool) -> tuple[bool, bool]:
        """A sort key that puts the most suitable agent first.

        Agents that may call the chosen skill come first. Next come those that have any skill or, for a chat, a model.
        """
        skill = self.snapshot.skills.get(data["skill"])
        useful = self.snapshot.granted(agent) if needs_skill else self.snapshot.agents[agent].model
        return bool(skill and skill.closed_to(agent, self.snapshot.team_entry(agent))), not useful

    def audience(self) -> dict[str, Any]:
        fields = {name: self.cleaned_data[name] for name in ("agent", "user", "conversation")}
        return fields | {"context": self.cleaned_data["context"] or {}}

    def definition(self) -> Definition | None:
        """The version that a call would use."""
        data = self.data
        caller = Caller(data["agent"], data["user"], data["conversation"])
        if data["version"]:
            tool = load_tool(data["skill"], int(data["version"]))
        else:
            tool = self.snapshot.resolve(caller, data["skill"]).tool
        return tool.definition if tool else None


def _given_or_first(given: str, options: list[str]) -> str:
    return given if given in options else next(iter(options), "")


def _versions(actor: Actor, skill: str) -> dict[str, str]:
    rows = version_labels(actor, skill).items()
    return {str(number): f"v{number} {label}".strip() for number, label in rows}


class ArgumentsForm(forms.Form):
    """A field for each parameter. It validates nothing, so the operator sees the precheck's errors as a model would.

    A field's name holds the parameter's name and whether its value is text or JSON. The form can therefore be read
    without the definition, which may be another version's by the time it is sent.
    """

    def __init__(self, definition: Definition | None) -> None:
        super().__init__()
        root = Shapes(definition.visible_parameters if definition else {}).root
        for name, shape in root.properties.items():
            # In hexadecimal, because a parameter's name may hold anything.
            key = f"argument-{'text' if _is_text(shape) else 'json'}-{name.encode(errors='surrogatepass').hex()}"
            self.fields[key] = _field(f"{name} *" if name in root.required else name, shape)


def typed_arguments(data: Mapping[str, str]) -> dict[str, Any]:
    """What was typed into an `ArgumentsForm`."""
    arguments = {}
    for key, text in data.items():
        if text and (found := _ARGUMENT.fullmatch(key)):
            try:
                name = bytes.fromhex(found[2]).decode(errors="surrogatepass")
            except ValueError:
                raise Invalid.about(key, Text("There is no such field.")) from None
            arguments[name] = _value(text.replace("\r\n", "\n"), as_json=found[1] == "json")
    return arguments


def _options(shape: Shape) -> list[Any]:
    listed = [option for options in shape.says("enum") for option in options if option is not None]
    return listed or ([True, False] if shape.types - {"null"} == {"boolean"} else [])


def _is_text(shape: Shape) -> bool:
    return "string" in shape.types and not _options(shape)


def _field(label: str, shape: Shape) -> forms.Field:
    described: dict[str, Any] = {"label": label, "required": False, "help_text": next(shape.says("description"), "")}
    if options := _options(shape):
        choices = {jsontext.dumps(option): _as_text(option) for option in options}
        return forms.ChoiceField(choices=[("", ""), *choices.items()], **described)
    sample = example(shape)
    widget = textarea(1, mono=not _is_text(shape), placeholder="" if sample is None else _as_text(sample))
    return TextField(widget=widget, **described)


def _as_text(value: Any) -> str:
    return jsontext.storable(jsontext.as_text(value))


def _value(text: str, *, as_json: bool) -> Any:
    if as_json:
        with contextlib.suppress(ValueError):
            return jsontext.loads(text)
    return text
