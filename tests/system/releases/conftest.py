import pytest

from tests.harness.clients import expect


@pytest.fixture
def add_case(api, agent):
    def add(message, skill, **fields):
        return expect(
            api.post("/test-cases", json={"message": message, "skill": skill, "agent": agent.name} | fields), 201
        )

    return add


@pytest.fixture
def evaluate(api, wait_until):
    """Run an evaluation on Celery, and return it once it has finished."""

    def run(name, **plan):
        path = f"/evaluations/{expect(api.post(f'/skills/{name}/evaluations', json=plan), 202)['id']}"
        wait_until(lambda: expect(api.get(path))["status"] == "finished")
        return expect(api.get(path))

    return run


@pytest.fixture
def add_webhook(api, downstream, unique, cleanup):
    """A webhook that posts to `downstream` at /hook, and is removed after the test."""
    downstream.on("/hook", {})

    def add(**fields):
        fields = {"name": unique("hook"), "url": f"{downstream.url}/hook?key=s3cret-in-url"} | fields
        cleanup.callback(api.delete, f"/webhooks/{fields['name']}")
        return expect(api.post("/webhooks", json=fields), 201)

    return add
