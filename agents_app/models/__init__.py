from agents_app.models.agents import Agent, AgentKey, ConnectionRate, RateWindow, TemporarySkill
from agents_app.models.attachments import Attachment, ResultReader
from agents_app.models.audiences import Audience
from agents_app.models.calls import Call, CallKey, Heartbeat
from agents_app.models.change_requests import ChangeRequest
from agents_app.models.erasures import Erasure
from agents_app.models.evaluations import Evaluation, TestCase, Trial
from agents_app.models.folders import Folder, Managed
from agents_app.models.grants import GrantLink, UserGrant
from agents_app.models.handovers import Handover
from agents_app.models.imports import Import, Origin, Upstream
from agents_app.models.improvements import Improvement, ImprovementCase
from agents_app.models.long_calls import LongCall
from agents_app.models.memos import Memo
from agents_app.models.pairs import Pair
from agents_app.models.replays import Replay, ReplayedCall
from agents_app.models.rollouts import Rollout
from agents_app.models.rollups import ArgumentMistake, CountedCall, Rollup, RollupHorizon, Total, Usage
from agents_app.models.sign_ins import NewClientCount, SignIn
from agents_app.models.watches import Alert, Watch

__all__ = [
    "Agent",
    "AgentKey",
    "Alert",
    "ArgumentMistake",
    "Attachment",
    "Audience",
    "Call",
    "CallKey",
    "ChangeRequest",
    "ConnectionRate",
    "CountedCall",
    "Erasure",
    "Evaluation",
    "Folder",
    "GrantLink",
    "Handover",
    "Heartbeat",
    "Import",
    "Improvement",
    "ImprovementCase",
    "LongCall",
    "Managed",
    "Memo",
    "NewClientCount",
    "Origin",
    "Pair",
    "RateWindow",
    "Replay",
    "ReplayedCall",
    "ResultReader",
    "Rollout",
    "Rollup",
    "RollupHorizon",
    "SignIn",
    "TemporarySkill",
    "TestCase",
    "Total",
    "Trial",
    "Upstream",
    "Usage",
    "UserGrant",
    "Watch",
]
