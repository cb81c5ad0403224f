"""Seeded traffic for the guard. It simulates the pipeline's rescues, pairs and loop guard."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from skills_app.core.guard.harm import Guard
from skills_app.core.guard.vocabulary import CANDIDATE, LIVE, Harm

STRETCH = 100
LOOP_FAILURES, LOOP_CALLS = 3, 30  # After 3 failures in a row, a conversation's next 30 calls are refused.


@dataclass(frozen=True)
class Scenario:
    action: bool = False
    calls: int = 5000
    users: int = 2000
    percents: tuple[int, ...] = (10,)  # Each percentage lasts for an equal part of the run.
    history: int = 300  # Calls of the live version before the rollout.
    # What happens to both versions.
    faults: float = 0.02
    not_found: float = 0.0
    asks: float = 0.0
    complaints: float = 0.0
    every_other: bool = False  # The downstream fails every second request.
    outage: range = range(0)  # The calls during which it is down. The rollout begins at call 0.
    outage_rate: float = 1.0
    bursts: bool = False  # It is also down for about 20 calls in every 300.
    neighbours: bool = False  # Another skill on the connection is called as often, and shares its outages.
    # The callers.
    bad_input: Harm = Harm.NONE  # One user on the candidate makes a fifth of the calls, and all fail like this.
    bad_input_from: int = -(10**9)
    popularity: int = 1  # How many times as often the candidate is called.
    busy_user: bool = False  # One user on the live version makes half of the calls.
    uneven: bool = False  # Users differ in how often they call and fail.
    conversations: bool = False  # Each user stays in one conversation, so the loop guard applies.
    # What the candidate alone does.
    harm: Harm = Harm.NONE
    harm_rate: float = 1.0
    harm_from: int = 0


class Run:
    """One rollout. User 0 is always on the candidate, so that every run has someone there."""

    def __init__(self, scenario: Scenario, seed: str) -> None:
        self.scenario, self.chance = scenario, random.Random(seed)
        users, chance = range(scenario.users), self.chance
        self.buckets = [chance.randint(1, 100) if user else 1 for user in users]
        self.activity = [chance.lognormvariate(0, 1) if scenario.uneven else 1.0 for _ in users]
        self.luck = [chance.gammavariate(0.5, 2) if scenario.uneven else 1.0 for _ in users]
        if scenario.bad_input:
            self.activity[0] = max(1, scenario.users / 4)
        if scenario.busy_user:
            self.buckets[1], self.activity[1], self.luck[1] = 100, scenario.users, 0
        self.number, self.requests, self.in_burst, self.is_missing = -scenario.history, 0, False, False
        self.failures_in_a_row = [0] * scenario.users

    def calls_to_alarm(self) -> float | None:
        """Count the candidate's calls from the start of its harm to the alarm.

        Returns None after a false alarm, and infinity if there was no alarm.
        """
        scenario = self.scenario
        history = []
        for user in self._callers(self._weights(0), scenario.history):
            history.append((user, harm := self._outcome(user, candidate=False)))
            if not harm and self.chance.random() < scenario.complaints:
                history.append((user, Harm.BAD_FEEDBACK))
        guard, exposed = Guard(scenario.percents[0], history), 0
        weights = {percent: self._weights(percent) for percent in scenario.percents}
        for start in range(0, scenario.calls, STRETCH):
            percent = scenario.percents[start * len(scenario.percents) // scenario.calls]
            guard.set_percent(percent)
            for user in self._callers(weights[percent], STRETCH):
                candidate = self.buckets[user] <= percent
                exposed += candidate and self._is_harmful
                if self._call(guard, user, candidate) and guard.alarm():
                    return exposed if self._is_harmful else None
        return math.inf

    @property
    def _is_harmful(self) -> bool:
        return bool(self.scenario.harm) and self.number >= self.scenario.harm_from

    def _weights(self, percent: int) -> list[float]:
        both = zip(self.activity, self.buckets, strict=True)
        return list(accumulate(calls * (self.scenario.popularity if at <= percent else 1) for calls, at in both))

    def _callers(self, weights: list[float], count: int) -> Iterator[int]:
        for user in self.chance.choices(range(self.scenario.users), cum_weights=weights, k=count):
            yield user
            self.number += 1

    def _call(self, guard: Guard, user: int, candidate: bool) -> bool:
        """Tells the guard all that follows from one call, and returns whether that was any harm."""
        scenario, arm = self.scenario, CANDIDATE if candidate else LIVE
        if scenario.neighbours:
            guard.add_neighbour(user, Harm.FAULT if self._is_down() or self.chance.random() < 0.02 else Harm.NONE)
        looping = scenario.conversations and self.failures_in_a_row[user] >= LOOP_FAILURES
        harm = Harm.LOOPING if looping else self._outcome(user, candidate)
        rescued = False
        if candidate and harm in (Harm.REFUSED, Harm.NEWLY_REFUSED, Harm.ASKED):
            guard.add_call(user, arm, Harm.ASKED if harm is Harm.ASKED else Harm.REFUSED, paired=True)
            if harm is Harm.NEWLY_REFUSED:
                guard.add_refusal_pair(user, live_ok=True)
        elif candidate and harm in (Harm.FAULT, Harm.DENIED) and not scenario.action:
            guard.add_call(user, arm, harm, paired=True)
            if rescued := not self.is_missing and not self._execute(user, candidate=False):
                order = self.chance.sample([False, True], 2)
                passed = {version: not self._execute(user, version) for version in order}
                guard.add_run_pair(live_ok=passed[False], candidate_ok=passed[True])
        else:
            guard.add_call(user, arm, harm)
        in_a_row = self.failures_in_a_row[user] + 1 if harm and not rescued else 0
        self.failures_in_a_row[user] = in_a_row % (LOOP_FAILURES + LOOP_CALLS)
        if not harm and (self._does(Harm.BAD_FEEDBACK, candidate) or self.chance.random() < scenario.complaints):
            guard.add_call(user, arm, harm := Harm.BAD_FEEDBACK)
        return bool(harm)

    def _outcome(self, user: int, candidate: bool) -> Harm:
        scenario = self.scenario
        if scenario.bursts:
            self.in_burst ^= self.chance.random() < (1 / 20 if self.in_burst else 1 / 280)
        # A record that does not exist is missing for both versions, however often they ask.
        self.is_missing = self.chance.random() < scenario.not_found
        if user == 0 and scenario.bad_input and self.number >= scenario.bad_input_from:
            self.is_missing = True
            return scenario.bad_input
        if self._does(Harm.NEWLY_REFUSED, candidate):
            return Harm.NEWLY_REFUSED
        if self.chance.random() < scenario.asks:
            return Harm.ASKED
        return self._execute(user, candidate) or (Harm.DENIED if self.is_missing else Harm.NONE)

    def _execute(self, user: int, candidate: bool) -> Harm:
        scenario = self.scenario
        self.requests += 1
        if self._is_down() or (scenario.every_other and self.requests % 2):
            return Harm.FAULT
        if candidate and self._is_harmful and scenario.harm in (Harm.FAULT, Harm.DENIED):
            return scenario.harm if self.chance.random() < scenario.harm_rate else Harm.NONE
        return Harm.FAULT if self.chance.random() < scenario.faults * self.luck[user] else Harm.NONE

    def _does(self, harm: Harm, candidate: bool) -> bool:
        scenario = self.scenario
        return candidate and scenario.harm is harm and self._is_harmful and self.chance.random() < scenario.harm_rate

    def _is_down(self) -> bool:
        scenario = self.scenario
        return self.in_burst or (self.number in scenario.outage and self.chance.random() < scenario.outage_rate)
