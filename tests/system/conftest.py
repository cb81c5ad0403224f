from functools import partial

import pytest


@pytest.fixture
def start_web(start_server):
    """Start the cheapest private server: one web worker, and no jobs."""
    return partial(start_server, "--workers", 1, subcommand="web")


@pytest.fixture
def end_rollout_afterwards(api, cleanup):
    """The guard would otherwise read this skill's calls every second, for the rest of the run."""
    return lambda name: cleanup.callback(api.delete, f"/skills/{name}/rollout")
