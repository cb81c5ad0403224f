"""Fixtures. Tests share one real server, so each makes its own agents and skills, under unique names."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.harness import browser as chromium
from tests.harness import waiting
from tests.harness.downstream import Downstream
from tests.harness.model import Model
from tests.harness.server import ROOT, Server
from tests.harness.template import Template

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")

BROWSER = chromium.SharedBrowser()


def pytest_configure(config):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command that a test runs would compile the product
    if not hasattr(config, "workerinput"):  # parallel workers inherit the folder
        os.environ["TEST_TEMPLATE"] = tempfile.mkdtemp(prefix="agent-skills-test-")
        config.add_cleanup(partial(shutil.rmtree, os.environ["TEST_TEMPLATE"]))
    Server.template = Template(Path(os.environ["TEST_TEMPLATE"]), Server)
    config.add_cleanup(BROWSER.close)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    """Files of browser tests share one browser. It closes before any other file, since it blocks `asyncio.run`."""
    try:
        return (yield)
    finally:
        if not nextitem or (nextitem.path != item.path and "browser" not in nextitem.fixturenames):
            BROWSER.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped in CI: {report.longrepr}"
    if report.failed and report.when == "call" and "server" in getattr(item, "funcargs", {}):
        report.sections.append(("The server's latest output", item.funcargs["server"].output[-4000:]))
    return report


def pytest_terminal_summary(terminalreporter):
    if not chromium.find_chromium():
        terminalreporter.write_line("No browser test ran: install Chromium, or set CHROMIUM to its path.", yellow=True)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def server():
    with Server() as running:
        yield running


@pytest.fixture
def start_server(cleanup):
    """Start a private server: `start_server("--demo", LOG_FORMAT="json")`."""
    return lambda *args, **settings: cleanup.enter_context(Server(*args, **settings))


@pytest.fixture(scope="session")
def api(server):
    return server.api


@pytest.fixture
def make_agent(api, cleanup):
    def make(name=None):
        agent = api.make_agent(name)
        cleanup.callback(agent.close)
        return agent

    return make


@pytest.fixture
def agent(make_agent):
    return make_agent()


@pytest.fixture
def make_skill(api, agent):
    """Create and publish a skill that `agent` may call, and return its name."""
    return partial(api.make_skill, allowlist=[agent.name])


@pytest.fixture
def downstream(api):
    with Downstream() as service:
        service.connection = api.make_connection(service.url)
        yield service


@pytest.fixture
def model(api):
    with Model() as service:
        service.connection = api.make_connection(service.url, "openai", headers={"Authorization": "Bearer model-key"})
        yield service


@pytest.fixture(scope="module")
def browser():
    if not chromium.find_chromium():
        pytest.skip("Chromium was not found.")
    return BROWSER.get()


@pytest.fixture
def sign_in(browser, server):
    """Open a page as a user with a role, or as nobody with None. Other options go to Playwright's `new_context`."""
    pages = []

    def open_page(role="admin", server=server, **options):
        pages.append(chromium.open_page(browser, server, role, **options))
        return pages[-1]

    yield open_page
    for page in pages:
        page.context.close()
    assert not [error for page in pages for error in page.errors]


@pytest.fixture
def page(sign_in):
    return sign_in("admin")


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets, which are not part of the repository."""
    folder = Path(os.environ.get("SHARED_DATA") or ROOT.parent / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("The public data sets were not found: set SHARED_DATA to their folder.")
    return folder


@pytest.fixture(scope="session")
def unique():
    return waiting.unique


@pytest.fixture(scope="session")
def wait_until():
    return waiting.wait_until
