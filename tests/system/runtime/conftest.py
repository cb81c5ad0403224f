from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.harness.clients import expect


@pytest.fixture
def at_once(agent):
    """Send a request many times at once. Each has a connection of its own, so both workers get some."""

    def send(times, path, body, headers=None):
        limits = httpx2.Limits(max_connections=times, max_keepalive_connections=0)
        options = {"base_url": agent.base_url, "headers": agent.headers, "timeout": 60, "trust_env": False}
        with httpx2.Client(limits=limits, **options) as client, ThreadPoolExecutor(times) as threads:
            return list(threads.map(lambda _: client.post(path, json=body, headers=headers), range(times)))

    return send


@pytest.fixture
def logged(api):
    return lambda answer: expect(api.get(f"/calls/{answer['call_id']}"))


@pytest.fixture
def confirm(agent):
    def send(answer, approve=True, status=200, **body):
        return expect(agent.post(f"/calls/{answer['call_id']}/confirm", json={"approve": approve, **body}), status)

    return send


@pytest.fixture
def release(api):
    """Publish a version with these changes, and return its number."""

    def publish(name, **changes):
        number = expect(api.post(f"/skills/{name}/versions", json=changes), 201)["version"]
        expect(api.post(f"/skills/{name}/publish", json={"version": number}))
        return number

    return publish
