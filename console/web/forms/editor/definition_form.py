"""Every field of a definition, as one form.

A field that the operator did not touch keeps its stored value exactly, even where
a browser cannot show it, such as an example with a line break in it.
"""

from contextlib import suppress
from typing import Any, get_args

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from console.web.display import labels
from console.web.forms import choices
from console.web.forms.editor.parameter_rows import Row, fits_rows, many_lines, one_line, rows_of, with_rows
from console.web.forms.fields import JsonField, LinesField, PairsField, TextField, explain, line, number, textarea
from skills_app.accounts.actor import Actor
from skills_app.connections.selectors import connection_names
from skills_app.core.definition.fields import USUAL_METHODS, Definition, Executor, Poll
from skills_app.core.errors import Invalid
from skills_app.core.values import jsontext

NO_PARAMETERS = {"type": "object", "properties": {}}
EXECUTOR_FIELDS = {model.model_fields["type"].default: list(model.model_fields) for model in get_args(Executor)}
AUTOMATIC = ("", _("Automatic"))


def _area(kind: type[TextField], label: Any, help_text: Any = "", example: str = "", rows: int = 2) -> TextField:
    mono = kind in (JsonField, PairsField)
    return kind(label=label, help_text=help_text, widget=textarea(rows, mono=mono, placeholder=example))


class DefinitionForm(forms.Form):
    name = line(_("Name"), _("What the model calls. It cannot be changed later."), "order_query", mono=True)
    title = line(_("Title"), _("What people see, in any language."))
    description = _area(
        TextField,
        _("Description"),
        _("The model chooses by this. Say what it does, when to use it and when not."),
        rows=4,
    )
    kind = forms.ChoiceField(
        label=_("Kind"),
        choices=[AUTOMATIC, *labels.KINDS.items()],
        help_text=_("An action changes something, so it is confirmed by default and never retried."),
    )
    instructions = _area(TextField, _("Instructions"), _("Markdown: the body of SKILL.md."), rows=6)

    parameters = _area(JsonField, _("Parameters as JSON Schema"), rows=12)
    strict = forms.BooleanField(label=_("Refuse arguments that are not declared"))
    ask_user = _area(LinesField, _("Ask the user for"), _("Parameters that the model must not guess. One to a line."))
    bind = _area(
        PairsField,
        _("Set by the server"),
        _("Hidden from the model. Sources: user, conversation, agent, context.NAME."),
        "customer_id = user",
    )
    rules = _area(
        JsonField,
        _("Rules"),
        _("CEL over args, user, agent and context, each with the message that the model gets."),
        '[{"check": "args.start <= args.end", "message": "…"}]',
    )
    requires = _area(LinesField, _("Skills that must run first"), _("In the same conversation. One to a line."))

    executor_type = forms.ChoiceField(label=_("Runs as"))
    executor_connection = forms.ChoiceField(label=_("Connection"))
    executor_method = forms.ChoiceField(label=_("Method"))
    executor_path = line(_("Path"), _("Below the connection's URL."), "/orders/{order_id}", mono=True)
    executor_encoding = forms.ChoiceField(
        label=_("Body"),
        choices=[("", "JSON"), ("form", _("Form")), ("multipart", "multipart/form-data"), ("text", _("Plain text"))],
    )
    executor_content_type = line("Content-Type", _("Empty follows the body."), mono=True)
    executor_accept = line("Accept", _("Empty prefers JSON."), mono=True)
    executor_optional_body = forms.BooleanField(label=_("Send no body when it would be empty"))
    executor_place = _area(
        JsonField,
        _("Where arguments go"),
        _("Others go to the query for GET and DELETE, or else to the body."),
        '{"tenant": {"location": "header", "name": "X-Tenant"}}',
    )
    executor_success = line(_("Success rule"), _("CEL over status and body."), "body.code == 0", mono=True)
    executor_result_path = line(_("Result path"), example="data", mono=True)
    executor_error_path = line(_("Error path"), example="msg", mono=True)
    executor_poll = forms.BooleanField(label=_("The system answers with a job: poll it until it ends"))
    executor_poll_url = line(
        _("Job address"), _("{id} stands for a field of the first answer. Empty follows Location."), mono=True
    )
    executor_poll_interval_s = forms.FloatField(
        label=_("Seconds between polls"), help_text=_("2 by default. Retry-After takes its place.")
    )
    executor_poll_done = line(
        _("Done when"), _("CEL over status and body. Empty waits while it is 202."), "body.state == 'done'", mono=True
    )
    executor_poll_failed = line(_("Failed when"), _("CEL over status and body."), "body.state == 'failed'", mono=True)
    executor_poll_percent_path = line(_("Percentage path"), example="progress", mono=True)
    executor_poll_message_path = line(_("Message path"), example="message", mono=True)
    executor_poll_cancel = forms.BooleanField(label=_("When the call is cancelled, send DELETE to the job"))
    executor_tool = line(_("Tool"), _("Its name on the MCP server."), mono=True)
    executor_read_only = forms.BooleanField(label=_("The tool only reads"))
    executor_hints = _area(JsonField, _("Hints for MCP clients"), example='{"destructiveHint": false}')
    executor_connections = _area(LinesField, _("Connections that the code may use"), _("One to a line."))
    executor_model = line(_("Model"), _("Leave it empty to take one from the connection's own list."), mono=True)
    executor_template = _area(TextField, _("Prompt template"), _("{name} stands for an argument."), rows=5)
    executor_output_schema = _area(JsonField, _("Output schema"), _("The model's answer must match it."))
    executor_extra_body = _area(JsonField, _("Extra request fields"), example='{"temperature": 0}')
    executor_steps = _area(
        JsonField,
        _("Steps"),
        _("Each step has a skill, and may have input_mapping, output_mapping and when."),
        '[{"skill": "order_query", "output_mapping": {"tracking_no": "tracking_no"}}, {"skill": "logistics_track"}]',
        rows=6,
    )
    timeout_s = forms.FloatField(
        label=_("Timeout in seconds"),
        help_text=_("5 by default; 60 for prompts and workflows; 3600 for jobs. Above 600, it runs in the background."),
    )
    fallback_message = line(_("Fallback message"), _("What the model is told when time runs out."))

    confirmation_policy = forms.ChoiceField(
        label=_("Ask before running"),
        choices=[AUTOMATIC, ("never", _("Never")), ("always", _("Always")), ("on_risk", _("When risky"))],
        help_text=_("Automatic asks for actions only."),
    )
    confirm_by = forms.ChoiceField(
        label=_("Who confirms"), choices=[("", _("The user or an operator")), ("operator", _("Only an operator"))]
    )
    risk = line(_("Risky when"), _("CEL. An error counts as risky."), "args.amount > 500", mono=True)
    confirmation_message = line(_("What the person is asked"), _("{name} stands for an argument."))
    confirmation_ttl_s = number(_("Seconds to wait for an answer"))

    output_fields = _area(LinesField, _("Fields to keep"), _("Dotted paths, one to a line. Empty keeps all."))
    output_labels = _area(PairsField, _("Labels"), _("The names that the model sees."), "st = 库存数量（件）")
    max_results = number(_("Longest list"))
    max_chars = number(_("Longest result, in characters"), example="20000")
    returns = _area(JsonField, _("Result as JSON Schema"), _("For the model, MCP and checking workflows."))
    sensitive = _area(LinesField, _("Keep out of the log"), _("Paths in arguments or results, one to a line."))

    group = line(_("Group"))
    core = forms.BooleanField(label=_("Core: always offered, whatever the message"))
    tags = _area(LinesField, _("Tags"), _("One to a line."))
    examples = _area(LinesField, _("Example messages"), _("What users say when they need it. One to a line."), rows=3)
    extra = _area(JsonField, _("Other frontmatter"), _("Kept for export, and otherwise unused."))

    def __init__(
        self,
        actor: Actor,
        data: QueryDict | None,
        base: dict[str, Any],
        shown: dict[str, Any] | None = None,
        team: str = "",
    ) -> None:
        """`base` is the definition being changed. The form starts with it, or with `shown` if that is given."""
        super().__init__(data, initial=_as_form_fields(shown or base), use_required_attribute=False)
        self.initial["executor_poll"] = self.initial.get("executor_poll") is not None
        self.base = base
        self.stored = _as_form_fields(base)
        for field in self.fields.values():
            field.required = False
        # Code can only be imported on the server, so the Python executor is offered only if the skill has code.
        self.has_code = self.stored["executor_type"] == "python"
        executors = {key: name for key, name in labels.EXECUTORS.items() if key != "python" or self.has_code}
        choices.offer(self, "executor_type", executors)
        methods = (*USUAL_METHODS, self.stored.get("executor_method", "GET"))
        choices.offer(self, "executor_method", {method: method for method in methods})
        connections = {name: name for name in connection_names(actor, team=team)}
        choices.offer(self, "executor_connection", {"": _("Choose…")} | connections)

    @property
    def rows(self) -> list[Row] | None:
        """The parameters as rows, or None while they are edited as JSON."""
        if not self.is_bound:
            return rows_of(self.initial["parameters"]) if fits_rows(self.initial["parameters"]) else None
        return posted_rows(self.data) if self.data.get("parameters_as") == "form" else None

    def clean_parameters(self) -> Any:
        schema = self.cleaned_data["parameters"] or NO_PARAMETERS
        try:
            return with_rows(schema, self.rows) if self.rows is not None and fits_rows(schema) else schema
        except Invalid as refusal:
            raise forms.ValidationError(explain(refusal)) from None

    def changes(self) -> dict[str, Any]:
        """The definition's fields that differ from the base. None restores a default."""
        changed = {name: self._value(name) for name in Definition.model_fields if name != "executor"}
        changed = {name: value for name, value in changed.items() if _differs(value, self.stored.get(name))}
        names = EXECUTOR_FIELDS[self.cleaned_data["executor_type"] or "client"]
        executor = {name: self._poll() if name == "poll" else self._value(f"executor_{name}") for name in names}
        if any(_differs(value, self.stored.get(f"executor_{name}")) for name, value in executor.items()):
            changed["executor"] = {name: value for name, value in executor.items() if value is not None}
        return changed

    def definition(self) -> dict[str, Any]:
        return {name: value for name, value in (self.base | self.changes()).items() if value is not None}

    def _poll(self) -> dict[str, Any] | None:
        """The executor's `poll`, or None if it does not poll. An empty mapping means polling with the defaults."""
        if not self.cleaned_data.get("executor_poll"):
            return None
        values = {name: self._value(f"executor_poll_{name}") for name in Poll.model_fields}
        poll = {name: value for name, value in values.items() if value is not None}
        return stored if (stored := self.stored.get("executor_poll")) == poll else poll

    def _value(self, name: str) -> Any:
        """The value to save: the stored one if the operator did not touch the field, and None if it is empty."""
        field, stored = self.fields.get(name), self.stored.get(name)
        if field is None:
            return stored
        as_typed = many_lines if isinstance(field, TextField) else one_line
        untouched = as_typed(str(field.prepare_value(stored))) == as_typed(str(self[name].data))
        if untouched and stored is not None and name != "parameters":
            return stored
        value = self.cleaned_data.get(name)
        if stored and value and isinstance(field, LinesField | PairsField):
            value = _with_untouched_entries(field, value, stored)
        return None if value is False or value in field.empty_values else value


def _differs(one: Any, other: Any) -> bool:
    """Compares them as JSON text, so that true differs from 1, and reordering the parameters counts as a change."""
    return jsontext.dumps(one) != jsontext.dumps(other)


def _with_untouched_entries(field: LinesField | PairsField, typed: Any, stored: Any) -> Any:
    """Restores the stored entries that a text area cannot show exactly, unless the operator edited them.

    A message with a line break in it, for instance, is shown as two lines, and would come back as two messages.
    """
    entries = list(typed.items() if isinstance(typed, dict) else typed)
    for entry in stored.items() if isinstance(stored, dict) else stored:
        with suppress(forms.ValidationError):
            shown = field.clean(many_lines(field.prepare_value(type(stored)([entry]))))
            lines: list[Any] = list(shown.items() if isinstance(shown, dict) else shown)
            if lines and lines != [entry]:
                starts = (at for at in range(len(entries)) if entries[at : at + len(lines)] == lines)
                if (start := next(starts, None)) is not None:
                    entries[start : start + len(lines)] = [entry]
    return type(stored)(entries)


def _as_form_fields(definition: dict[str, Any]) -> dict[str, Any]:
    executor = {"type": "client"} | definition.get("executor", {})
    executor |= {f"poll_{key}": value for key, value in (executor.get("poll") or {}).items()}
    return {"parameters": NO_PARAMETERS} | definition | {f"executor_{key}": value for key, value in executor.items()}


def posted_rows(data: Any) -> list[Row]:
    columns = (data.getlist(f"parameter_{column}") for column in ("key", "name", "type", "description", "choices"))
    required = set(data.getlist("parameter_required"))
    return [
        Row(key if key.isdecimal() else "", one_line(name), kind, key in required, many_lines(text), one_line(choices))
        for key, name, kind, text, choices in zip(*columns, strict=False)
    ]
