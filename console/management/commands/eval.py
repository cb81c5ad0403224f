import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import connection

from agents_app.evaluations import runs, trials, wording
from agents_app.evaluations.replay import running, selectors
from agents_app.evaluations.replay import wording as replay_wording
from agents_app.models import Replay
from agents_app.models.evaluations import Evaluation, TestCase
from agents_app.pipeline import blocking
from skills_app.accounts.actor import COMMAND_LINE
from skills_app.core.errors import Refusal
from skills_app.models import Skill

REGRESSED = 1  # Every other failure exits 2: see `console.cli`.
LISTED_CASES = 20
LOOK_AGAIN_S = 0.2


class Command(BaseCommand):
    help = "Run the test cases, and exit 1 on a regression or 2 if they cannot tell."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("skill", nargs="?", help="by default, every skill that has test cases")
        parser.add_argument("--version", dest="number", type=int, metavar="N", help="by default the newest")
        parser.add_argument("--connection", help="a model connection; by default the one last used, or an agent's")
        parser.add_argument("--model", default="")
        parser.add_argument("--routing-only", dest="connection", action="store_const", const="", help="ask no model")

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        # Let our --version replace Django's.
        return super().create_parser(prog_name, subcommand, conflict_handler="resolve", **options)

    def handle(self, skill: str | None, number: int | None, **options: Any) -> None:
        if number is not None and not skill:
            raise CommandError("Name the skill that --version belongs to.")
        tested = Skill.objects.filter(archived=False, name__in=TestCase.objects.values("skill")).order_by("name")
        names = [skill] if skill else list(tested.values_list("name", flat=True))
        if not names:
            raise CommandError("No skill has test cases.")
        plan = {"version": number, "connection": options["connection"], "model": options["model"]}
        try:
            verdicts = [self._evaluate(name, plan) for name in names]
        finally:
            blocking.stop()
        if "regressed" in verdicts:
            self.stderr.write(f"agent-skills: {verdicts.count('regressed')} of {len(names)} regressed.")
            sys.exit(REGRESSED)
        if undecided := len(names) - verdicts.count("passed"):
            raise CommandError(f"{undecided} of {len(names)} could not be decided.")

    def _evaluate(self, name: str, plan: dict[str, Any]) -> str:
        try:
            evaluation = runs.create_evaluation(COMMAND_LINE, name, plan)
        except Refusal as refusal:
            raise CommandError(refusal.message) from None
        # Run the trials in threads and not in Celery, because the server may not be running.
        with ThreadPoolExecutor(trials.LANES) as pool:
            try:
                list(pool.map(_work_through, [evaluation.id] * trials.LANES))
                _finish_replay(evaluation)
            finally:
                evaluation = runs.cancel(COMMAND_LINE, evaluation.id)  # Does nothing if it has finished.
        self._report(evaluation)
        return evaluation.verdict

    def _report(self, evaluation: Evaluation) -> None:
        versions = f"{evaluation.skill} {evaluation.version} against {evaluation.baseline or 'no version'}"
        self.stdout.write(f"{versions}: {evaluation.verdict or evaluation.status}. {wording.reason(evaluation)}")
        lines = [wording.scope(evaluation), *_figures(evaluation.summary), wording.chance(evaluation)]
        for outcome in ("stolen", "lost", "error"):
            for trial in evaluation.trials.filter(outcome=outcome).order_by("id")[:LISTED_CASES]:
                pair = runs.pair_of(trial)
                got = f"expected {pair.expected or 'no skill'}, got {pair.candidate.skill or 'no skill'}"
                wrong = f" with {pair.candidate.arguments}" if pair.candidate.arguments_right is False else ""
                lines.append(f"{outcome}: {trial.message[:80]!r}: {pair.error or got + wrong}")
        for line in filter(None, lines + _replay_lines(evaluation.replay)):
            self.stdout.write(f"  {line}")


def _work_through(evaluation_id: int) -> None:
    try:
        while trials.run_next(evaluation_id):
            pass
    finally:
        connection.close()


def _finish_replay(evaluation: Evaluation) -> None:
    """A running server may take turns at the replay too. This waits while it does."""
    while replay := Replay.objects.filter(evaluations=evaluation, verdict="").first():
        if not running.work_on(replay.id):
            time.sleep(LOOK_AGAIN_S)
    runs.conclude(evaluation)


def _replay_lines(replay: Replay | None) -> list[str]:
    if replay is None or not replay.verdict:
        return []
    lines = [f"Replay: {replay.verdict}. {replay_wording.summary(replay)}"]
    lines += [f"not replayed ({count}): {words}" for _reason, count, words in replay_wording.not_replayed(replay)]
    # Only the error's code: a CI job's output is no place for users' arguments and results.
    broken = (call for call in selectors.differing_calls(COMMAND_LINE, replay) if call.outcome == "broken")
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
