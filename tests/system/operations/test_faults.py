"""Faults under load. `python -m bench.faults` has more of them, and lets each last longer."""

from functools import partial

import pytest

from tests.harness import faults
from tests.harness.server import Server
from tests.harness.trial import Trial

SHORT = {
    "kill_web_worker": faults.kill_web_worker,
    "downstream_resets": faults.downstream_resets,
    "client_disconnects": faults.client_disconnects,
}
LONG = {
    "kill_celery": faults.kill_celery,
    "kill_postgres": faults.kill_postgres,
    "kill_launcher": faults.kill_launcher,
    "postgres_away": partial(faults.postgres_away, seconds=1),
    "lost_notify": faults.lost_notify,
    "writes_refused": partial(faults.writes_refused, seconds=0),
    "sigterm": faults.sigterm,
}


@pytest.fixture(scope="module")
def server():
    with Server() as private:
        yield private


@pytest.mark.parametrize("name", [*SHORT, *(pytest.param(name, marks=pytest.mark.slow) for name in LONG)])
def test_nothing_is_lost_or_done_twice(server, name):
    verdict = Trial(server).run((SHORT | LONG)[name])

    assert verdict.answered > 0
    assert verdict.broken == {}


def test_the_trial_notices_a_lost_row_a_second_run_and_a_switch_that_is_ignored(server):
    def cheat(trial):
        server.sql("DELETE FROM agents_app_call WHERE id = %s", [trial.load.answers()[0]["call_id"]])
        trial.downstream.requests.append(trial.downstream.requests[0])
        trial.switch_off()
        server.api.patch(f"/skills/{trial.switched}", json={"enabled": True})
        trial.wait_for_success()

    assert set(Trial(server).run(cheat).broken) == {
        "answered but not in the log",
        "run but not in the log",
        "run twice",
        "run after being switched off",
    }
