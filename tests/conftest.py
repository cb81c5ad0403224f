"""Fixtures. Tests share a real server, so each makes its own agents and skills, under unique names."""

import gc
import os
import shutil
import tempfile
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import httpcore2
import pytest
from hypothesis import HealthCheck, settings

from tests.harness import browser as chromium
from tests.harness import order, waiting
from tests.harness.clients import Api, expect
from tests.harness.downstream import Downstream
from tests.harness.in_process import InProcess
from tests.harness.model import Model
from tests.harness.outside import NO_MICROMAMBA
from tests.harness.server import ROOT, Server
from tests.harness.services import roomy_memory_folder
from tests.harness.template import Template

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")

BROWSER = chromium.SharedBrowser()
NO_SHARED_DATA = "The public data sets are not part of the repository: set SHARED_DATA to their folder."
NO_LOCAL_MODEL = "No model is part of the repository: set LLAMA_SERVER to `llama-server -m MODEL.gguf`."


def pytest_configure(config):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command that a test runs would compile the product
    gc.set_threshold(20_000)  # as in a web worker
    # Each HTTP client would spend 25 ms on loading the public certificates.
    httpcore2.default_ssl_context = cache(httpcore2.default_ssl_context)
    if not hasattr(config, "workerinput"):  # parallel workers inherit the folder
        os.environ["TEST_SCRATCH"] = tempfile.mkdtemp(prefix="agent-skills-test-", dir=roomy_memory_folder())
        config.add_cleanup(partial(shutil.rmtree, os.environ["TEST_SCRATCH"]))
        config.option.basetemp = config.option.basetemp or Path(os.environ["TEST_SCRATCH"], "tmp")
    Server.scratch_root = Path(os.environ["TEST_SCRATCH"])
    Server.quick_starts = True
    Server.template = Template(Server.scratch_root, Server)
    InProcess.current = InProcess()  # before collection, so that any test file may import Django's models
    config.add_cleanup(InProcess.current.close)
    config.add_cleanup(BROWSER.close)


def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items.sort(key=order.rank)


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for a job. Each worker runs a server of its own."""
    return min((os.cpu_count() or 1) + 1, 8)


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
    lacks_data = any(reason in str(report.longrepr) for reason in (NO_SHARED_DATA, NO_MICROMAMBA, NO_LOCAL_MODEL))
    excused = hasattr(report, "wasxfail") or (report.skipped and lacks_data)
    if report.skipped and os.environ.get("CI") and not excused:
        report.outcome, report.longrepr = "failed", f"No program may be missing in CI: {report.longrepr}"
    if report.failed and report.when == "call" and (server := getattr(item, "funcargs", {}).get("server")):
        report.sections.append(("The server's latest output", server.output[-4000:]))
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
def as_role(api, server, cleanup):
    """A management client for a new user with this role."""

    def make(role):
        name = expect(api.post("/users", json={"name": waiting.unique(role), "role": role}), 201)["name"]
        return cleanup.enter_context(Api(server.url, server.token_of(name)))

    return make


@pytest.fixture
def new_version(api):
    """Save a version with these changes, and return its number."""
    return lambda name, **changes: expect(api.post(f"/skills/{name}/versions", json=changes), 201)["version"]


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
    with ExitStack() as stack:

        def open_page(role="admin", server=server, **options):
            pages.append(stack.enter_context(BROWSER.lend_page(server, role, **options)))
            return pages[-1]

        yield open_page
    assert not [error for page in pages for error in page.errors]


@pytest.fixture
def page(sign_in):
    return sign_in("admin")


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets, which are not part of the repository."""
    folder = Path(os.environ.get("SHARED_DATA") or ROOT.parent / "shared" / "data")
    if not folder.is_dir():
        pytest.skip(NO_SHARED_DATA)
    return folder


@pytest.fixture(scope="session")
def unique():
    return waiting.unique


@pytest.fixture(scope="session")
def wait_until():
    return waiting.wait_until
