"""The entries of config.yaml. Their keys are the fields of the typed definitions, so a new field needs nothing here."""

from typing import Any

from pydantic import BaseModel, Field, create_model

from agents_app.agents.settings import AgentSettings
from agents_app.releases.rollouts import RolloutPlan
from agents_app.releases.skill_settings import SkillSettings
from skills_app.accounts.teams import TeamSettings
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.values.typed_input import Strict
from skills_app.skills.group_settings import GroupSettings


def _entry(model: type[BaseModel], without: tuple[str, ...] = (), **more: Any) -> type[Strict]:
    """The model's keys and their types. Its own checks are left to the model."""
    fields: dict[str, Any] = {name: (field.annotation, field) for name, field in model.model_fields.items()}
    return create_model(model.__name__, __base__=Strict, **{k: v for k, v in fields.items() if k not in without} | more)


def defaults_of(model: type[BaseModel]) -> dict[str, Any]:
    fields = model.model_fields.items()
    return {name: field.get_default(call_default_factory=True) for name, field in fields if not field.is_required()}


_TEXT = (str, "")

TeamEntry = _entry(TeamSettings)
ConnectionEntry = _entry(UnsealedConnection, ("name",), team=_TEXT)
AgentEntry = _entry(AgentSettings, team=_TEXT)
GroupEntry = _entry(GroupSettings, team=_TEXT, name=_TEXT)
RolloutEntry = _entry(RolloutPlan, ("version", "override"))
SkillEntry = _entry(
    SkillSettings,
    ("archived",),
    team=_TEXT,
    version=(str, Field("", max_length=100)),
    rollout=(RolloutEntry | None, None),
)
