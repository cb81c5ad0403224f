"""An evaluation's result as lines of text, for a terminal or a CI job's log."""

from collections import Counter
from typing import Any

from agents_app.evaluations import runs, selectors, wording
from agents_app.evaluations.replay import wording as replay_wording
from agents_app.evaluations.replay.selectors import differing_calls
from agents_app.models import Evaluation, Replay, TestCase
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb
from skills_app.skills.selectors import visible_skills

LISTED_CASES = 20


def tested_skills(actor: Actor) -> list[str]:
    """The unarchived skills that the actor may evaluate and some test case expects, by name."""
    expected = policy.visible_to(actor, TestCase.objects.all()).values("skill")
    skills = policy.visible_to(actor, visible_skills(actor), Verb.TRY).filter(archived=False, name__in=expected)
    return list(skills.order_by("name").values_list("name", flat=True))


def report_of(actor: Actor, evaluation: Evaluation) -> dict[str, Any]:
    versions = f"{evaluation.skill} {evaluation.version} against {evaluation.baseline or 'no version'}"
    heading = f"{versions}: {evaluation.verdict or evaluation.status}. {wording.reason(evaluation)}"
    lines = [wording.scope(evaluation), *_figures(evaluation.summary), wording.chance(evaluation)]
    for outcome in ("stolen", "lost", "error"):
        for trial in selectors.find_trials(actor, evaluation, [outcome]).order_by("id")[:LISTED_CASES]:
            pair = runs.pair_of(trial)
            got = f"expected {pair.expected or 'no skill'}, got {pair.candidate.skill or 'no skill'}"
            wrong = f" with {pair.candidate.arguments}" if pair.candidate.arguments_right is False else ""
            lines.append(f"{outcome}: {trial.message[:80]!r}: {pair.error or got + wrong}")
    lines += _replay_lines(actor, evaluation.replay)
    return {"verdict": evaluation.verdict or None, "lines": [heading, *(f"  {line}" for line in lines if line)]}


def _replay_lines(actor: Actor, replay: Replay | None) -> list[str]:
    if replay is None or not replay.verdict:
        return []
    lines = [f"Replay: {replay.verdict}. {replay_wording.summary(replay)}"]
    lines += [f"not replayed ({count}): {words}" for _reason, count, words in replay_wording.not_replayed(replay)]
    # Only the error's code: a CI job's output is no place for users' arguments and results.
    broken = (call for call in differing_calls(actor, replay) if call.outcome == "broken")
    codes = Counter(call.candidate["code"] for call in broken if call.candidate)
    return lines + [f"broken ({count}): {code}" for code, count in codes.most_common()]


def _figures(summary: dict[str, Any] | None) -> list[str]:
    if not summary:
        return []
    old, new = summary["baseline"], summary["candidate"]
    lines = [f"Right choice: {old['right_choices']} -> {new['right_choices']} of {summary['cases']}"]
    if old["arguments_checked"] or new["arguments_checked"]:
        before, after = (f"{side['right_arguments']} of {side['arguments_checked']}" for side in (old, new))
        lines.append(f"Right arguments: {before} -> {after}")
    if new["tokens"]:
        lines.append(f"Tokens: {old['tokens']} -> {new['tokens']}")
    return lines
