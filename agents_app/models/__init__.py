import importlib
import pkgutil

from agents_app.models.agents import Agent, AgentKey, RateWindow, TemporarySkill
from agents_app.models.calls import Call, Heartbeat
from agents_app.models.rollouts import Rollout

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["Agent", "AgentKey", "Call", "Heartbeat", "RateWindow", "Rollout", "TemporarySkill"]
