"""The playground, where an operator tries an agent or one skill. Every action in it waits for confirmation."""

from collections.abc import Mapping
from typing import Annotated, Any

from asgiref.sync import async_to_sync
from pydantic import Field

from agents_app import background, pipeline
from agents_app.agents.selectors import agent_names, get_agent
from agents_app.call_log.selectors import get_call
from agents_app.chat.loop import converse
from agents_app.chat.messages import Chat, Reply, Turn, checked_messages
from agents_app.models import Call
from agents_app.pipeline import Answer, CallRequest
from agents_app.routing.selection.skill_table import tokens_of
from agents_app.snapshot.refresh import snapshots
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, require
from skills_app.core.calls.vocabulary import Caller, Channel
from skills_app.core.errors import Conflict, Invalid
from skills_app.core.masking.masker import MASK
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict
from skills_app.skills.selectors import get_skill, get_version

Number = Annotated[int, Field(ge=1, lt=2**31)]


class Audience(Strict):
    agent: str
    user: str = Field("", max_length=256)
    conversation: str = Field("", max_length=256)
    context: dict[str, Any] = {}

    def caller(self, actor: Actor, versions: Mapping[str, int]) -> Caller:
        """Check that the actor may use the playground, and that the agent and the chosen versions exist."""
        require(actor, Verb.TRY, Thing.SKILL)
        if self.agent not in agent_names(actor):
            raise Invalid.about("agent", Text("No agent is called {name}.", name=self.agent))
        require(actor, Verb.TRY, Thing.SKILL, get_agent(actor, self.agent).team_id)
        for name, number in versions.items():
            require(actor, Verb.TRY, get_version(actor, get_skill(actor, name), number))
        return Caller(self.agent, self.user, self.conversation, self.context)


class PlaygroundChat(Audience):
    messages: list[dict[str, Any]] = Field(description="The conversation so far, as for the chat endpoint.")
    versions: dict[str, Number] = Field({}, max_length=128, description="Versions to use instead of the user's own.")


class PlaygroundCall(Audience):
    skill: str
    version: Number | None = Field(None, description="By default, the version that this user gets.")
    arguments: Any = Field(None, description="An object, or text as a model would send it.")


class Replay(Strict):
    version: Number | None = Field(None, description="By default, the version that the call's user gets now.")
    arguments: Any = Field(None, description="Needed where the log masked some of them.")
    context: dict[str, Any] = Field({}, description="The log does not keep it.")


def chat(actor: Actor, asked: PlaygroundChat) -> Reply:
    caller = asked.caller(actor, asked.versions)
    return async_to_sync(converse)(
        Chat(caller, checked_messages(asked.messages), operator=actor, versions=asked.versions)
    )


def call(actor: Actor, asked: PlaygroundCall) -> Answer:
    caller = asked.caller(actor, {asked.skill: asked.version} if asked.version else {})
    async_to_sync(snapshots.fresh)()
    request = CallRequest(
        caller, asked.skill, asked.arguments, channel=Channel.PLAYGROUND, version=asked.version, operator=actor.name
    )
    return async_to_sync(background.calls.shielded)(pipeline.call(request))


def outermost_call_id(actor: Actor, call_id: str) -> str:
    """The id of the workflow that this call is a step of, at any depth, or else the call's own."""
    get_call(actor, call_id)
    return async_to_sync(pipeline.lookup)(call_id).call_id


def replayable(actor: Actor, call_id: str) -> Call:
    logged = get_call(actor, call_id)
    require(actor, Verb.READ_PAYLOADS, logged)
    if logged.is_action:
        raise Conflict(Text("Only a query can be replayed, and this call is an action."), code="NOT_A_QUERY")
    return logged


def replay(actor: Actor, call_id: str, changes: Replay) -> Answer:
    logged = replayable(actor, call_id)
    if changes.arguments is None and MASK in logged.raw_arguments:
        raise Invalid.about("arguments", Text("The log masked some of these arguments. Give their real values."))
    same = {name: getattr(logged, name) for name in ("agent", "user", "conversation", "skill")}
    arguments = logged.raw_arguments if changes.arguments is None else changes.arguments
    return call(actor, PlaygroundCall.parse(same | changes.model_dump() | {"arguments": arguments}))


def offered(turn: Turn) -> list[dict[str, Any]]:
    """The skills that the model saw in a turn, with an estimate of what each cost."""
    return [{"name": tool.name, "version": tool.number, "tokens": tokens_of(tool)} for tool in turn.offered]
