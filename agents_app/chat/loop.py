"""Ask the model, run its calls, and ask again, until it answers or a call needs someone else."""

import time
from dataclasses import replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from agents_app import pipeline
from agents_app.agents import limits
from agents_app.call_log.statistics import usage
from agents_app.chat import handover, history, images, sign_in, wording
from agents_app.chat.messages import Chat, Reply, Turn, text_of
from agents_app.chat.offer import Offer
from agents_app.chat.sender import CallSender
from agents_app.picks.notes import notes
from agents_app.pipeline import Answer
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.resolver import Snapshot
from skills_app import tracing
from skills_app.connections.llm import NO_RESULT, Completion, Message, OnDelta, complete, without_native
from skills_app.core.calls.vocabulary import UNFINISHED, Status
from skills_app.core.errors import Conflict, Refusal
from skills_app.core.masking.masker import Masker
from skills_app.core.statistics.tokens import Tokens
from skills_app.core.text import Text
from skills_app.executors.base import Failure
from skills_app.offload import threads

_SYSTEM = ("system", "developer")
_LONGEST_WAIT_S = 120  # The longest that a turn waits for the model's rate limit.


class ModelFailed(Refusal):
    status = 502
    code = "MODEL_ERROR"
    action = Text("Check the agent's model and its connection.")

    def __init__(self, message: str, so_far: Reply) -> None:
        super().__init__(message)
        self.so_far = so_far
        """What had been run and decided before the model failed."""


async def converse(chat: Chat, on_delta: OnDelta | None = None) -> Reply:
    """With `on_delta`, the model's text is passed on as it comes."""
    snapshot = await snapshots.fresh_for(chat.caller)
    if not (tracer := tracing.tracer):
        return await _Loop(snapshot, chat, on_delta).run()
    about = {"gen_ai.operation.name": "invoke_agent", **tracing.origin(chat.caller)}
    with tracer.span(f"invoke_agent {chat.caller.agent}", chat.trace, about) as span:
        return await _Loop(snapshot, replace(chat, trace=span.trace), on_delta).run()


class _Loop:
    def __init__(self, snapshot: Snapshot, chat: Chat, on_delta: OnDelta | None) -> None:
        self.snapshot, self.chat, self.on_delta = snapshot, chat, on_delta
        self.agent = snapshot.agents[chat.caller.agent]
        connection = snapshot.connections.get(self.agent.connection)
        if connection is None or not self.agent.model:
            message = Text("The agent {name} has no model.", name=chat.caller.agent)
            raise Conflict(message, Text("Set its model and connection on the agent's page."), code="NO_MODEL")
        self.connection = connection
        self.reply = Reply()
        self.earlier: list[Message] = []
        """The request's messages, with the stored turns restored in place of each reply that handed calls over."""
        self.unseen: list[Message] = []
        """The turns since then, which the client will not see."""
        self.user_message = ""
        self.no_effect: set[str] = set()
        self.shows_images = True
        """False once the model has failed on a request that had images."""
        self.deltas_sent = 0
        self.separator = ""
        """What to stream before the next text, so that the words of two turns do not run together."""

    async def run(self) -> Reply:
        restored = await handover.restore(self.chat)
        self.earlier, self.reply.resumed, self.no_effect = restored.messages, restored.answers, restored.no_effect
        if restored.open:
            return await self._hand_over(restored.open, [], again=restored.unclear)
        self.user_message = history.last_user_message(self.earlier)
        offer = await Offer.select(self.snapshot, self.chat, self.user_message)
        offer.add_found(restored.answers)
        taken = history.turns_taken(self.earlier)
        if not taken:  # The user has written again, and turns are counted anew.
            self.no_effect = set()
        sender, may_remind = CallSender(self.chat, offer, self.user_message), not taken
        for turn in range(taken, self.agent.max_turns):
            if turn == 0 and self.chat.tool_choice == "required":
                completion = await self._ask_for_call(offer.for_required_call())
            else:
                completion = await self._ask(offer, streamed=self.on_delta is not None)
            if calls := completion.message.get("tool_calls"):
                may_remind = False
                own = [call for call in calls if call["function"]["name"] in offer.own]
                answers = await self._run([call for call in calls if call not in own], offer, sender)
                offer.add_found(answers)
                if (waiting := [answer for answer in answers if answer.status in UNFINISHED]) or own:
                    return await self._hand_over(waiting, own)
            elif may_remind and (name := wording.announced_call(completion.message["content"], offer.names)):
                may_remind = False
                self.unseen.append({"role": "user", "content": wording.REMINDER.format(name=name)})
            else:
                return self._finish(await self._with_links(completion.message), completion.finish_reason)
        return await self._final_answer()

    async def _ask_for_call(self, offer: Offer) -> Completion:
        """Not streamed, so that the user sees nothing of a reply that has no call."""
        completion = await self._ask(offer, streamed=False, must_call=True)
        called = {call["function"]["name"] for call in completion.message.get("tool_calls", ())}
        if not called or (self.chat.required_tool and called != {self.chat.required_tool}):
            raise ModelFailed(Text("The model did not make the call that tool_choice requires."), self.reply)
        return completion

    async def _ask(self, offer: Offer | None, *, streamed: bool, must_call: bool = False) -> Completion:
        client = pipeline.executors.client(self.connection)
        try:
            async with limits.turn(self.connection, deadline=time.monotonic() + _LONGEST_WAIT_S):
                completion = await self._complete(self._body(offer, must_call), self._stream if streamed else None)
        except Failure as failure:
            cause = Masker((), client.credentials.tokens).for_model(failure.error.message)
            raise ModelFailed(cause, self.reply) from None
        for name in ("prompt_tokens", "completion_tokens", "total_tokens"):
            used = completion.usage.get(name)
            self.reply.usage[name] = self.reply.usage.get(name, 0) + (used if isinstance(used, int) else 0)
        if not self.chat.operator:
            usage.count_chat(self.chat.caller.agent, Tokens.of(completion.usage))
        self.unseen.append(completion.message)
        if offer and not self.chat.operator:
            notes.note(self.snapshot, self.chat.caller, tuple(offer.tools))
        self.reply.turns.append(Turn(list(offer.tools) if offer else [], without_native(completion.message)))
        if streamed and completion.message["content"]:
            self.separator = "\n\n"
        return completion

    async def _complete(self, body: Message, on_delta: OnDelta | None) -> Completion:
        """Servers refuse images for a text-only model in many ways, so after any failure the text is sent alone."""
        model, before = await pipeline.executors.client(self.connection).model(), self.deltas_sent
        trace = self.chat.trace
        messages = images.with_images(body["messages"], self.reply.answers if self.shows_images else ())
        if messages is not body["messages"]:
            try:
                return await complete(model, self.connection, body | {"messages": messages}, on_delta, trace=trace)
            except Failure:
                if self.deltas_sent > before:  # The user has seen part of this reply, so it cannot start again.
                    raise
                self.shows_images = False
        return await complete(model, self.connection, body, on_delta, trace=trace)

    def _body(self, offer: Offer | None, must_call: bool) -> Message:
        tools = offer.rendered() if offer else []
        # Many chat templates take one system message, and only at the start.
        written = [self.agent.system_prompt, *(text_of(m) for m in self.earlier if m["role"] in _SYSTEM)]
        written += [wording.MUST_CALL] if must_call else []
        system = wording.system_prompt(written, datetime.now(ZoneInfo(self.agent.time_zone)), bool(tools))
        rest = [message for message in [*self.earlier, *self.unseen] if message["role"] not in _SYSTEM]
        body = {"tool_choice": "required" if must_call else None, **self.chat.options, **self.agent.extra_body}
        body |= {"model": self.agent.model, "messages": [{"role": "system", "content": system}, *rest]}
        return body | ({"tools": tools} if tools else {})

    async def _run(self, calls: list[Message], offer: Offer, sender: CallSender) -> list[Answer]:
        # Some models answer a result by making the same call again. For an action, that would pay twice.
        actions, before = list(filter(offer.is_action, calls)), [*self.earlier, *self.unseen[:-1]]
        repeated = actions and await threads.by_size(
            self.chat.caller.agent, (actions, before), history.repeats_among, actions, before, self.no_effect
        )
        results = {call["id"]: wording.REPEATED for call in repeated}
        answers = await sender.send([call for call in calls if call["id"] not in results])
        self.reply.turns[-1].answers = answers
        self.no_effect |= history.without_effect([*self.earlier, *self.unseen], answers)
        results |= {answer.id: answer.content() for answer in answers if answer.status is not Status.READY}
        self.unseen += [
            {"role": "tool", "tool_call_id": call["id"], "content": results.get(call["id"], NO_RESULT)}
            for call in self.unseen[-1]["tool_calls"]
        ]
        return answers

    async def _hand_over(self, waiting: list[Answer], own: list[Message], *, again: bool = False) -> Reply:
        message = await handover.hand_over(self.chat, self.unseen, waiting, own, self.no_effect, again=again)
        if "tool_calls" in message:
            return self._finish(message, "tool_calls")
        self.reply.questions = [asked["message"] for asked in handover.for_user(waiting)]
        await self._stream({"content": message["content"]})
        return self._finish(message, "stop")

    async def _final_answer(self) -> Reply:
        self.unseen.append({"role": "user", "content": wording.LAST_TURN})
        # Not streamed, because a model that is stuck may write one more call as text, which the user should not see.
        content = (await self._ask(None, streamed=False)).message["content"]
        if not content.strip() or wording.spells_a_call(content):
            content = wording.phrase("gave_up", self.user_message)
        await self._stream({"content": content})
        return self._finish(await self._with_links({"role": "assistant", "content": content}), "stop")

    async def _with_links(self, message: Message) -> Message:
        if links := sign_in.missing_links(self.reply.answers, message["content"], self.user_message):
            self.separator = ""
            await self._stream({"content": links})
        return message | {"content": message["content"] + links}

    async def _stream(self, delta: dict[str, Any]) -> None:
        if "content" in delta:
            delta, self.separator = delta | {"content": self.separator + delta["content"]}, ""
        if self.on_delta:
            self.deltas_sent += 1
            await self.on_delta(delta)

    def _finish(self, message: Message, finish_reason: str) -> Reply:
        has_calls = "tool_calls" in message
        self.reply.message = without_native(message)
        self.reply.finish_reason = "stop" if finish_reason == "tool_calls" and not has_calls else finish_reason
        return self.reply
