import uuid
from datetime import UTC, datetime, timedelta

import pytest

from agents_app.call_log.ids import new_id
from tests.harness.clients import Api, expect


@pytest.fixture(scope="session")
def as_role(server, unique):
    """A management API client for a new user with this role."""
    clients = {}

    def client(role):
        if role not in clients:
            token = server.python(
                "from skills_app.models import User\nfrom skills_app.services.people import issue_token\n"
                f"print(issue_token(User.objects.create(username={unique(role)!r}, role={role!r}), 'test'))"
            )
            clients[role] = Api(server.url, token)
        return clients[role]

    yield client
    for each in clients.values():
        each.close()


@pytest.fixture
def listed(api, agent):
    """The ids of this test's calls that pass the filters, newest first."""

    def listed(**filters):
        answer = expect(api.get("/calls", params={"agent": agent.name, **filters}))
        return [call["call_id"] for call in answer["results"]]

    return listed


@pytest.fixture
def add_row(server, agent):
    """Write a row as if its call had begun some time ago, which the runtime cannot be made to do."""

    def add_row(skill, ago=timedelta(0), on=server, **columns):
        at = datetime.now(UTC) - ago
        row = {"id": uuid.UUID(new_id(at.timestamp())), "at": at, "agent": agent.name, "skill": skill}
        row |= {"version": 1, "status": "ok", **columns}
        names, values = ", ".join(f'"{name}"' for name in row), ", ".join(["%s"] * len(row))
        on.sql(f"INSERT INTO agents_app_call ({names}) VALUES ({values})", list(row.values()))
        return str(row["id"])

    return add_row
