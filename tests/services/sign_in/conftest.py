import pytest
from django.test import Client

from tests.harness.clients import expect
from tests.harness.signing_in import McpApp, plain_client


@pytest.fixture(autouse=True)
def no_clients_counted(server):
    """Every test registers from the same address."""
    server.sql("DELETE FROM agents_app_newclientcount RETURNING 1")


@pytest.fixture
def agent(agent, api):
    expect(api.patch(f"/agents/{agent.name}", json={"sign_in": True}))
    yield agent
    api.patch(f"/agents/{agent.name}", json={"sign_in": False})


@pytest.fixture
def team(api, unique):
    name = expect(api.post("/teams", json={"name": unique("team")}), 201)["name"]
    yield name
    api.delete(f"/teams/{name}").raise_for_status()


@pytest.fixture
def browser_of(server, unique, cleanup):
    """A session of a new person, who has no role unless one is given. Their name is `.name`."""

    from skills_app.models import User  # Django is set up only after this file is imported.

    def make(role=""):
        person, session = User.objects.create(username=unique("person"), role=role), Client()
        session.force_login(person, "django.contrib.auth.backends.ModelBackend")
        browser = plain_client(server, cookies={name: cookie.value for name, cookie in session.cookies.items()})
        browser.name = person.username
        return cleanup.enter_context(browser)

    return make


@pytest.fixture
def person(browser_of):
    return browser_of()


@pytest.fixture
def app(server, agent, person):
    """A registered client that has not signed in yet."""
    return McpApp(server, agent.name, person)


@pytest.fixture
def whoami(make_skill, downstream):
    """A skill that sends its caller's id to the downstream system."""
    downstream.on("*", lambda request: dict(request.query))
    parameters = {"who": {"type": "string"}}
    return make_skill(executor=downstream.executor(), parameters=parameters, bind={"who": "user"})
