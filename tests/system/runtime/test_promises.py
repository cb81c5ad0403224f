"""The promises of docs/concepts.md, under a seeded random mix of everything that agents and operators do.

Each payment has a ticket number, and the bank counts how often each ticket reaches it. That count is the judge.
"""

import asyncio
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import psycopg
import pytest
from aiohttp import web

from tests.harness.clients import Agent, expect
from tests.harness.downstream import Downstream
from tests.harness.server import Server
from tests.harness.waiting import wait_until

pytestmark = pytest.mark.slow

SECRET = "Bearer the-banks-own-secret"
DID_NOT_RUN = ("rejected", "declined", "awaiting_confirmation")
STEPS = 120


@dataclass
class Payment:
    ticket: int
    skill: str
    user: str
    bank_does: str
    """`pay`, `refuse`, `lose the answer` or `answer late`."""
    keys: list[str] = field(default_factory=list)
    call_id: str = ""
    approved: bool = False


class Bank(Downstream):
    def __init__(self, store):
        super().__init__()
        self.store, self.received, self.unlogged = store, Counter(), []
        self.version_of = {}
        self.late_answers_go = threading.Event()
        self.on("*", self.pay)

    async def pay(self, request):
        ticket, does, may_answer = request.json["ticket"], request.json["does"], self.late_answers_go
        self.received[ticket] += 1
        self.version_of[ticket] = int(request.path.removeprefix("/v"))
        query = "SELECT id FROM agents_app_call WHERE arguments::jsonb->>'ticket' = %s"
        if not await asyncio.to_thread(lambda: self.store.execute(query, [str(ticket)]).fetchall()):
            self.unlogged.append(ticket)
        while does == "answer late" and not may_answer.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        status = {"refuse": 400, "lose the answer": 504}.get(does, 200)
        return web.json_response({"you_sent": request.headers["Authorization"]}, status=status)


class World:
    """Each public method is one thing that may happen next."""

    def __init__(self, server, bank, chance, folder):
        self.server, self.api, self.bank, self.chance = server, server.api, bank, chance
        self.store, self.states = bank.store, {}
        self.backup_file = folder / "store.zip"
        self.agent, self.revoked, self.payments = self.api.make_agent(), [], []
        bank.connection = self.api.make_connection(bank.url, headers={"Authorization": SECRET})
        self.skills = {self._make_skill(policy): policy for policy in ("never", "always")}
        self._read_skills()

    def call(self):
        does = self.chance.choice(["pay", "pay", "refuse", "lose the answer", "answer late"])
        skill, user = self.chance.choice([*self.skills]), self.chance.choice(["alice", "bob"])
        self.payments.append(payment := Payment(self.chance.randrange(10**9), skill, user, does))
        answer = self._send(payment, self._new_key(payment))
        assert (answer["status"] == "rejected") == (not self.enabled[skill])
        assert answer["version"] == (self.live[skill] if self.enabled[skill] else None)

    def retry(self):
        if payment := self._pick():
            with ThreadPoolExecutor(3) as threads:
                list(threads.map(self._send, [payment] * 3, [self.chance.choice(payment.keys)] * 3))

    def resend_while_held(self):
        if (payment := self._pick("awaiting_confirmation")) and self.enabled[payment.skill]:
            held = payment.call_id
            assert self._send(payment, self._new_key(payment))["call_id"] == held

    def approve(self):
        """The user and an operator decide at the same moment, and need not agree."""
        if not (payment := self._pick("awaiting_confirmation") or self._pick()):
            return
        by_user, by_operator = self.chance.random() < 0.8, self.chance.random() < 0.8
        payment.approved |= by_user or by_operator
        before, path = self.bank.received[payment.ticket], f"/calls/{payment.call_id}"
        with ThreadPoolExecutor(2) as threads:
            user = threads.submit(self.agent.post, f"{path}/confirm", json={"approve": by_user, "user": payment.user})
            operator = threads.submit(self.api.post, f"{path}/decision", json={"approve": by_operator})
        assert {user.result().status_code, operator.result().status_code} <= {200, 404, 409}
        if self.bank.received[payment.ticket] > before:
            assert self.enabled[payment.skill]
            assert self.bank.version_of[payment.ticket] == self.live[payment.skill]

    def record_no_effect(self):
        """The operator looks too early. An agent that is told so would send the payment again, with a new key."""
        payment = self._pick("unknown")
        if payment and payment.bank_does == "answer late":
            self.api.post(f"/calls/{payment.call_id}/outcome", json={"happened": False})
            if self._state(payment)["status"] == "failed":
                self._send(payment, self._new_key(payment))

    def record_effect(self):
        if (payment := self._pick("unknown")) and payment.bank_does == "lose the answer":
            happened = bool(self.bank.received[payment.ticket])
            self.api.post(f"/calls/{payment.call_id}/outcome", json={"happened": happened})

    def let_late_answers_come(self):
        waiting, self.bank.late_answers_go = self.bank.late_answers_go, threading.Event()
        waiting.set()
        for payment in self.payments:
            if payment.bank_does == "answer late" and self.bank.received[payment.ticket]:
                wait_until(lambda payment=payment: self._state(payment)["status"] == "ok")

    def switch(self):
        skill = self.chance.choice([*self.skills])
        self.enabled[skill] = not self.enabled[skill] or self.chance.random() < 0.5
        expect(self.api.patch(f"/skills/{skill}", json={"enabled": self.enabled[skill]}))

    def publish(self):
        skill = self.chance.choice([*self.skills])
        number = self.newest[skill] = self.live[skill] = self.newest[skill] + 1
        executor = self.bank.executor(f"/v{number}", "POST")
        expect(self.api.post(f"/skills/{skill}/versions", json={"executor": executor}), 201)
        expect(self.api.post(f"/skills/{skill}/publish", json={"version": number}))

    def roll_back(self):
        skill = self.chance.choice([*self.skills])
        if self.live[skill] > 1:
            self.live[skill] = self.chance.randrange(1, self.live[skill])
            expect(self.api.post(f"/skills/{skill}/rollback", json={"version": self.live[skill]}))

    def replace_key(self):
        self.revoked.append(self.agent)
        self._take_new_key()

    def back_up(self):
        self.server.cli("backup", self.backup_file)

    def restore(self):
        self.server.cli("restore", self.backup_file)
        self._read_skills()
        assert self._refuses_old_keys()
        self.replace_key()
        for payment in self.payments:
            self._send(payment, payment.keys[-1])

    def check(self, payments):
        assert max(self.bank.received.values(), default=0) <= 1, "An action ran twice."
        assert not self.bank.unlogged, "An action ran before its row was committed."
        assert self._refuses_old_keys()
        for payment in payments:
            status, ran = self._state(payment)["status"], self.bank.received[payment.ticket]
            assert not ran or payment.approved or self.skills[payment.skill] == "never", payment
            if status == "ok":
                assert ran and payment.bank_does != "refuse", payment
            elif status in DID_NOT_RUN or (status == "failed" and payment.bank_does != "refuse"):
                assert not ran, (status, payment)

    def _make_skill(self, policy):
        return self.api.make_skill(
            parameters={"ticket": {"type": "integer"}, "does": {"type": "string"}},
            executor=self.bank.executor("/v1", "POST"),
            confirmation_policy=policy,
            timeout_s=0.5,
            allowlist=[self.agent.name],
        )

    def _read_skills(self):
        found = {skill: expect(self.api.get(f"/skills/{skill}")) for skill in self.skills}
        self.enabled = {skill: found[skill]["enabled"] for skill in found}
        self.live = {skill: found[skill]["live_version"] for skill in found}
        self.newest = {skill: len(expect(self.api.get(f"/skills/{skill}/versions"))["results"]) for skill in found}

    def _take_new_key(self):
        made = expect(self.api.post(f"/agents/{self.agent.name}/keys", json={"overlap_s": 0}), 201)
        self.agent = Agent(self.server.url, self.agent.name, made["key"])

    def _refuses_old_keys(self):
        return all(old.post("/calls", json={"skill": "any"}).status_code == 401 for old in self.revoked[-3:])

    def _new_key(self, payment):
        payment.keys.append(f"{payment.ticket}-{len(payment.keys)}")
        return payment.keys[-1]

    def _send(self, payment, key):
        body = {"skill": payment.skill, "user": payment.user}
        body["arguments"] = {"ticket": payment.ticket, "does": payment.bank_does}
        response = self.agent.post("/calls", json=body, headers={"Idempotency-Key": key})
        assert SECRET not in response.text
        if response.status_code == 409:
            return None
        payment.call_id = expect(response)["call_id"]
        return response.json()

    def _state(self, payment):
        """The call as the API shows it. The API is asked again whenever anything in the call's row has changed."""
        row = self.store.execute("SELECT c::text FROM agents_app_call c WHERE id = %s", [payment.call_id]).fetchone()
        if row not in self.states:
            response = self.api.get(f"/calls/{payment.call_id}")
            assert SECRET not in response.text
            self.states[row] = expect(response)
        return self.states[row]

    def _pick(self, status=None):
        query = "SELECT id::text FROM agents_app_call WHERE status = coalesce(%s, status)"
        rows = self.store.execute(query, [status]).fetchall()
        found = [payment for payment in self.payments if (payment.call_id,) in rows]
        return found[int(self.chance.random() * len(found))] if found else None


WEIGHTS = {
    World.call: 10,
    World.retry: 4,
    World.resend_while_held: 2,
    World.approve: 5,
    World.record_no_effect: 3,
    World.record_effect: 2,
    World.let_late_answers_come: 1,
    World.switch: 2,
    World.publish: 2,
    World.roll_back: 2,
    World.replace_key: 1,
}


@pytest.fixture(scope="module")
def server():
    with Server() as private:
        yield private


@pytest.mark.parametrize("seed", [1, 2])
def test_the_promises_hold_whatever_happens_in_whatever_order(server, tmp_path, seed):
    chance = random.Random(seed)
    steps = chance.choices([*WEIGHTS], [*WEIGHTS.values()], k=STEPS)
    steps.insert(chance.randrange(STEPS // 4, STEPS // 2), World.back_up)
    steps.insert(chance.randrange(STEPS // 2 + 10, STEPS - 10), World.restore)
    with psycopg.connect(server.conninfo, autocommit=True) as store, Bank(store) as bank:
        world = World(server, bank, chance, tmp_path)
        for number, step in enumerate(steps):
            chance.seed(seed * 1000 + number)  # So that one step's choices do not depend on the timing of the last.
            print(step.__name__)
            step(world)
            world.check(world.payments[-3:])
        world.let_late_answers_come()
        world.check(world.payments)
    assert 5 < len(bank.received) < len(world.payments), "The run must both run calls and stop some."
