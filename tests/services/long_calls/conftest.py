import pytest

from tests.harness.long_calls import look_up, make_job

__all__ = ["look_up", "make_job"]


class Runners:
    """Real runners, on the loop that stands for a web worker."""

    def __init__(self, portal, make):
        self._portal, self._make, self._running = portal, make, []

    def start(self):
        new = self._make()
        self._running.append((new, self._portal.start_task_soon(new.run)))

    def carries(self, turn):
        return any(turn in runner._calls for runner, _ in self._running)

    def stop(self):
        while self._running:
            old, running = self._running.pop()
            self._portal.call(old.stop)
            running.result(30)


@pytest.fixture
def idle_runners(server, monkeypatch):
    from agents_app.pipeline.long_calls import runner  # Django is set up only after this file is imported.

    monkeypatch.setattr(runner, "DRAIN_S", 0.1)
    monkeypatch.setattr(runner, "_POLL_S", 0.05)
    runners = Runners(server.portal, runner.Runner)
    yield runners
    runners.stop()


@pytest.fixture
def runners(idle_runners):
    idle_runners.start()
    return idle_runners
