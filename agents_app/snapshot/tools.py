"""A version as the runtime uses it, with its compiled checks and its rendered JSON kept for the next call."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from functools import cached_property

from skills_app.core import formats
from skills_app.core.calls.precheck import Prechecker
from skills_app.core.definition.fields import LONG_S, Definition
from skills_app.core.values import jsontext
from skills_app.models import Connection, Skill, Version


@dataclass(frozen=True, eq=False)
class Tool:
    definition: Definition
    number: int = 0
    """0 for a skill that has no stored versions: a temporary or a built-in one."""
    version_id: int | None = None
    label: str = ""
    bundle: str | None = None
    saved: "Tool | None" = None
    """The stored version, if this is a copy with another kind: see `with_kind_of_steps`."""
    mcp_entries: dict[str, bytes] = field(default_factory=dict, init=False, repr=False)
    """Its entry in MCP's list as JSON, for each revision of the protocol that has listed it."""
    _compiled: list[Prechecker] = field(default_factory=list, init=False, repr=False)
    _rendered: dict[str, bytes] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, version: Version) -> "Tool":
        return cls(version.definition, version.number, version.id, version.label, version.bundle_id)

    @cached_property
    def name(self) -> str:
        return self.definition.name

    @cached_property
    def client_run(self) -> bool:
        return self.definition.client_run

    @cached_property
    def may_wait(self) -> bool:
        """Whether a call may be answered before it has ended."""
        definition = self.definition
        return definition.confirmation_policy != "never" or bool(definition.steps) or self.is_long

    @cached_property
    def is_long(self) -> bool:
        """Whether its timeout is so long that its calls run in the background, as do those of any workflow using it."""
        return self.definition.timeout_s > LONG_S and not self.definition.client_run

    @cached_property
    def may_speak(self) -> bool:
        """Whether a call may report progress or ask its user something while it runs."""
        executor = self.definition.executor
        polls = executor.type == "http" and executor.poll is not None
        return polls or self.may_wait or executor.type in ("mcp", "python")

    @property
    def prechecker(self) -> Prechecker:
        # Python 3.11's `cached_property` has one lock for all tools, on which the event loop would wait for a thread.
        if not self._compiled:
            self._compiled.append(Prechecker(self.definition))
        return self._compiled[0]

    @cached_property
    def config(self) -> bytes:
        """The JSON that an agent's application may read about the skill. It leaves out how the server runs it."""
        definition = self.definition
        seen = {"name": self.name, "description": definition.visible_description}
        seen_by_model = seen | {"parameters": definition.visible_parameters, "returns": definition.returns}
        settings = {"title", "kind", "group", "core", "tags", "timeout_s", "confirmation_policy", "confirm_by"}
        return jsontext.encode(
            {"name": self.name, "version": self.number, "label": self.label, "definition": seen_by_model}
            | definition.model_dump(include=settings)
            | {"client_run": definition.client_run}
        )

    def with_kind_of_steps(self, actions: Container[str]) -> "Tool":
        """Serve a workflow as an action while any of its steps is in `actions`, even if it was saved as a query."""
        saved = self.saved or self
        if saved.definition.is_action or not any(step.skill in actions for step in saved.definition.steps):
            return saved
        if self.saved:
            return self
        return replace(
            self, definition=Definition.model_validate(self.definition.data() | {"kind": "action"}), saved=self
        )

    def rendered(self, format: str) -> bytes:
        """Its entry in a provider's list of tools, as JSON."""
        if (known := self._rendered.get(format)) is None:
            known = self._rendered[format] = jsontext.encode(formats.render_tool(self.definition, format))
        return known


def load_tool(name: str, number: int) -> Tool | None:
    """Any stored version, served or not."""
    version = Version.objects.filter(skill__name=name, number=number).first()
    return Tool.of(version) if version else None


def load_runnable_tool(name: str, number: int) -> Tool | None:
    """Like `load_tool`, but None for an old version whose connections or steps now belong to another team."""
    version = Version.objects.select_related("skill").filter(skill__name=name, number=number).first()
    return Tool.of(version) if version and _keeps_to_its_team(version) else None


def _keeps_to_its_team(version: Version) -> bool:
    used = Connection.objects.filter(name__in=version.connections), Skill.objects.filter(name__in=version.steps)
    return not any(rows.exclude(team=version.skill.team_id).exists() for rows in used)


def load_superseded_tool(name: str, number: int) -> Tool | None:
    """A version that was live until a later one was published. None if it was never live, or was rolled back."""
    versions = Version.objects.filter(skill__name=name)
    version = versions.filter(number=number, retired_at__isnull=False).first()
    if version is None or versions.filter(number__lt=number, retired_at__gt=version.retired_at).exists():
        return None
    return Tool.of(version) if _keeps_to_its_team(version) else None
