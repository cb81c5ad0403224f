import pytest
from aiohttp import web
from django.test import Client

from tests.harness import connecting
from tests.harness.signing_in import plain_client


@pytest.fixture
def provider():
    with connecting.ScriptedProvider() as service:
        yield service


@pytest.fixture
def crm(api, downstream, provider):
    """A `per_user` connection to a system that answers with the caller's account, and repeats their token."""

    def answer(request):
        token = request.headers["Authorization"].removeprefix("Bearer ")
        said = {"account": token.partition(".")[0], "echo": f"you sent {token}"}
        return said if token in provider.valid else web.json_response(said, status=401)

    downstream.on("/me", answer)
    stored = {"authorization": "Bearer everybody's"}
    return api.make_connection(downstream.url, auth="per_user", oauth=provider.oauth, headers=stored)


@pytest.fixture
def make_me(make_skill, crm):
    return lambda **more: make_skill(
        executor={"type": "http", "connection": crm, "method": "GET", "path": "/me"}, **more
    )


@pytest.fixture
def me(make_me):
    return make_me()


@pytest.fixture
def browser_of(server, unique, cleanup):
    """Nobody's browser, or with a role (which may be empty), that of a new person, whose name is `.name`."""
    from skills_app.models import User  # Django is set up only after this file is imported.

    def make(role=None):
        browser = cleanup.enter_context(plain_client(server))
        if role is not None:
            person, session = User.objects.create(username=unique("person"), role=role), Client()
            session.force_login(person, "django.contrib.auth.backends.ModelBackend")
            browser.cookies.update({name: cookie.value for name, cookie in session.cookies.items()})
            browser.name = person.username
        return browser

    return make


@pytest.fixture
def connect(browser_of, provider):
    """Follow the link in a call's answer to its end."""
    return lambda answer, account: connecting.connect(browser_of(), answer["error"]["url"], provider, account)
