from functools import partial

import pytest


@pytest.fixture
def start_web(start_server):
    """Start the cheapest private server: one web worker, and no jobs."""
    return partial(start_server, "--workers", 1, subcommand="web")
