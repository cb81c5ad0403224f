import uuid
from datetime import UTC, datetime, timedelta

import pytest

from agents_app.call_log.ids import new_id
from tests.harness.clients import expect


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
