"""Two versions' answers to the same test cases, turned into a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from skills_app.core.statistics.intervals import paired_p_value
from skills_app.core.text import Text
from skills_app.core.values.merge import same

SIGNIFICANCE = 0.05
TOLERATED_ERRORS = 0.1

Verdict = Literal["passed", "regressed", "inconclusive"]


@dataclass(frozen=True)
class Answer:
    """What was chosen for one case, with one of the two versions on offer."""

    skill: str = ""
    arguments: Any = None
    arguments_right: bool | None = None
    """None unless the case expects arguments and a model chose the expected skill."""
    tokens: int = 0
    error: str = ""


@dataclass(frozen=True)
class AnswerPair:
    """What the model answered to one test case, with the baseline and with the candidate."""

    expected: str
    baseline: Answer
    candidate: Answer

    @property
    def error(self) -> str:
        return self.baseline.error or self.candidate.error

    def right(self, answer: Answer) -> bool:
        return answer.skill == self.expected and answer.arguments_right is not False

    def outcome(self, skill: str) -> str:
        """One of error, stolen, lost, gained, right and wrong, when `skill` is being evaluated."""
        if self.error:
            return "error"
        if self.candidate.skill == skill != self.expected and self.baseline.skill == self.expected:
            return "stolen"
        before, after = self.right(self.baseline), self.right(self.candidate)
        if before == after:
            return "right" if after else "wrong"
        return "gained" if after else "lost"


def arguments_match(expected: Any, actual: Any) -> bool:
    """Whether every expected value is there. Extra arguments are allowed."""
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            arguments_match(want, actual.get(key)) for key, want in expected.items()
        )
    if isinstance(expected, list):
        return isinstance(actual, list) and len(actual) == len(expected) and all(map(arguments_match, expected, actual))
    return same(expected, actual)


def summarize(skill: str, pairs: Sequence[AnswerPair], is_new: bool, broken_calls: int = 0) -> dict[str, Any]:
    """An evaluation's figures and verdict. A case that met a provider's error counts for neither version."""
    scored = [pair for pair in pairs if not pair.error]
    outcomes = [pair.outcome(skill) for pair in scored]
    own = [pair for pair in scored if pair.expected == skill]
    flips = [pair.right(pair.candidate) for pair in scored if pair.right(pair.candidate) != pair.right(pair.baseline)]
    gained, lost = flips.count(True), flips.count(False)
    p_value = paired_p_value(gained, lost)
    summary = {
        "cases": len(scored),
        "errors": len(pairs) - len(scored),
        "own_cases": len(own),
        "own_right": sum(pair.right(pair.candidate) for pair in own),
        "baseline": _score([(pair.expected, pair.baseline) for pair in scored]),
        "candidate": _score([(pair.expected, pair.candidate) for pair in scored]),
        "gained": gained,
        "lost": lost,
        "stolen": outcomes.count("stolen"),
        "p_value": p_value,
        "beyond_chance": p_value < SIGNIFICANCE,
        "new_skill": is_new,
        "broken_calls": broken_calls,
    }
    return summary | {"verdict": judge(summary)[0]}


def _score(answers: list[tuple[str, Answer]]) -> dict[str, Any]:
    checked = [answer.arguments_right for _, answer in answers if answer.arguments_right is not None]
    chosen = sum(answer.skill == expected for expected, answer in answers)
    return {
        "right_choices": chosen,
        "choice_accuracy": chosen / len(answers) if answers else None,
        "arguments_checked": len(checked),
        "right_arguments": sum(checked),
        "argument_accuracy": sum(checked) / len(checked) if checked else None,
        "tokens": sum(answer.tokens for _, answer in answers),
    }


def judge(summary: dict[str, Any]) -> tuple[Verdict, Text]:
    """The verdict and its reason.

    A version regresses even if its losses could be chance. Significance takes at least six changed cases,
    which a small set of cases may never show.
    """
    flips = {"gained": summary["gained"], "lost": summary["lost"]}
    if broken := summary.get("broken_calls"):
        return "regressed", Text("Its replay found broken calls: {count}.", count=broken)
    if summary["stolen"]:
        return "regressed", Text("It steals cases that belong elsewhere: {count}.", count=summary["stolen"])
    if summary["lost"] > summary["gained"]:
        return "regressed", Text("It gets more cases wrong: {lost} lost, {gained} gained.", **flips)
    if summary["errors"] > TOLERATED_ERRORS * (summary["cases"] + summary["errors"]):
        return "inconclusive", Text("Too many cases met an error: {count}.", count=summary["errors"])
    if not summary["own_cases"]:
        return "inconclusive", Text("No test case that expects this skill was scored.")
    if summary["own_right"] == 0:
        return "inconclusive", Text("It gets none of its own cases right.")
    if summary["new_skill"] and 2 * summary["own_right"] < summary["own_cases"]:
        return "regressed", Text("This new skill gets fewer than half of its own cases right.")
    if not summary["gained"]:
        return "passed", Text("No case changed its result.")
    return "passed", Text("It is no worse: {gained} gained, {lost} lost.", **flips)
