"""The store on this machine, for the commands of `console.terminal`. The server need not be running."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.db import connection

from agents_app.agents.registry import rotate_key
from agents_app.evaluations import report, runs, trials
from agents_app.evaluations.replay import running
from agents_app.models import Evaluation, Replay
from agents_app.pipeline import blocking
from agents_app.sync import Options, export_store, listed_tools, run_import
from agents_app.sync.folder.identity import Checkout
from agents_app.sync.folder.plan import Choices
from agents_app.sync.folder.running import apply_folder, plan_folder
from console.shared.review import with_waiting_request
from console.terminal.store import Answer
from skills_app.accounts.actor import COMMAND_LINE
from skills_app.files.found import Files
from skills_app.files.trees import Tree, from_upload

POLL_S = 0.2


class LocalStore:
    name = "the local store"

    def import_files(self, tree: Tree | None, fields: dict[str, Any]) -> Answer:
        options = Options(**{name: value for name, value in fields.items() if name != "dry_run"})
        tree = tree or from_upload(*listed_tools(COMMAND_LINE, options.connection))
        return run_import(COMMAND_LINE, tree, options, dry_run=fields["dry_run"], progress=_show_progress)

    def plan(self, tree: Tree, fields: dict[str, Any]) -> Answer:
        return plan_folder(COMMAND_LINE, tree, *_checkout_and_choices(fields))

    def apply(self, tree: Tree, fields: dict[str, Any]) -> Answer:
        return with_waiting_request(apply_folder(COMMAND_LINE, tree, *_checkout_and_choices(fields)))

    def export(self, team: str) -> Files:
        return export_store(COMMAND_LINE, team)

    def tested_skills(self) -> list[str]:
        return report.tested_skills(COMMAND_LINE)

    def evaluate(self, skill: str, fields: dict[str, Any]) -> Answer:
        evaluation = runs.create_evaluation(COMMAND_LINE, skill, fields)
        # Run the trials in threads and not in Celery, because the server may not be running.
        with ThreadPoolExecutor(trials.LANES) as pool:
            try:
                list(pool.map(_run_trials, [evaluation.id] * trials.LANES))
                _finish_replay(evaluation)
            finally:
                evaluation = runs.cancel(COMMAND_LINE, evaluation.id)  # Does nothing if it has finished.
        return report.report_of(COMMAND_LINE, evaluation)

    def new_key(self, agent: str) -> str:
        return rotate_key(COMMAND_LINE, agent)

    def close(self) -> None:
        blocking.stop()


def _checkout_and_choices(fields: dict[str, Any]) -> tuple[Checkout, Choices]:
    checkout = {name: value for name, value in fields.items() if name in Checkout.model_fields}
    return Checkout.parse(checkout), Choices(**{name: fields[name] for name in fields.keys() - checkout.keys()})


def _show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        print(f"\r{done} of {total}" if done < total else "\r\033[K", end="", file=sys.stderr, flush=True)


def _run_trials(evaluation_id: int) -> None:
    try:
        while trials.run_next(evaluation_id):
            pass
    finally:
        connection.close()


def _finish_replay(evaluation: Evaluation) -> None:
    """Run the evaluation's replay to its end. If a running server is working on it at the moment, wait for that."""
    while replay := Replay.objects.filter(evaluations=evaluation, verdict="").first():
        if not running.work_on(replay.id):
            time.sleep(POLL_S)
    runs.conclude(evaluation)
