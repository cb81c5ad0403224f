"""Runs a turn's calls so that no action happens twice when a chat request is sent again.

With an Idempotency-Key, each call gets a key that is derived from it. Many chat applications send none, and yet resend
a request after a timeout or on "regenerate". So actions get a key anyway, if the request says who it is for.
"""

import secrets
from collections import Counter

from agents_app import memos, pipeline
from agents_app.chat import history, wording
from agents_app.chat.messages import Chat
from agents_app.chat.offer import Offer
from agents_app.pipeline import Answer, CallRequest
from skills_app.connections.llm import Message
from skills_app.core.calls.vocabulary import Channel, Status
from skills_app.encryption import fingerprint, fingerprint_json
from skills_app.executors.base import Topic
from skills_app.offload import threads

RESEND_S = 300


class CallSender:
    """Sends the calls of one chat request."""

    def __init__(self, chat: Chat, offer: Offer, user_message: str) -> None:
        self._chat, self._offer, self._user_message = chat, offer, user_message
        self._implied_key: str | None = None
        self._times_sent: Counter[str] = Counter()

    async def send(self, calls: list[Message]) -> list[Answer]:
        answers = await pipeline.batch([await self._request(call) for call in calls])
        for index, answer in enumerate(answers):
            if not answer.is_repeat or self._chat.key:
                continue
            if history.did_nothing(answer) or (answer.status is Status.DECLINED and not answer.acted):
                # The application sent no key, so it did not ask for the old outcome. That call did nothing, so trying
                # again can do no harm.
                [answers[index]] = await self.send([calls[index]])
            else:
                answer.notes = [*answer.notes, wording.RESENT]
        return answers

    async def _request(self, call: Message) -> CallRequest:
        chat, name, arguments = self._chat, call["function"]["name"], call["function"]["arguments"]
        request = CallRequest(chat.caller, name, arguments, call["id"], self._user_message)
        request.channel = Channel.PLAYGROUND if chat.operator else Channel.CHAT
        request.operator = chat.operator.name if chat.operator else ""
        request.version, request.trace = chat.versions.get(name), chat.trace
        if key := chat.key or (self._offer.is_action(call) and await self._key_for_actions()):
            # When asked again, the model may order its calls differently, so the key depends on the call itself.
            what = fingerprint(await threads.by_size(chat.caller.agent, call, history.signature, call))
            self._times_sent[what] += 1
            request.key = f"{key}\n{what}\n{self._times_sent[what]}"
        return request

    async def _key_for_actions(self) -> str | None:
        """The key of the caller's latest request that made an action, if this request is the same. Else a new one.

        Only the latest counts, so that "light on", "light off", "light on" in three new chats does all three.
        """
        chat, caller = self._chat, self._chat.caller
        if self._implied_key is None and (caller.user or caller.conversation) and not chat.operator:
            asked = [chat.messages, caller.context]
            digest = await threads.by_size(caller.agent, asked, fingerprint_json, asked)
            this = {"request": digest, "key": secrets.token_hex(16)}
            topic = Topic(caller.agent, caller.user, ("latest chat request", caller.conversation), RESEND_S)
            latest = await memos.update(topic, lambda old: old if old and old["request"] == this["request"] else this)
            self._implied_key = latest["key"]
        return self._implied_key
