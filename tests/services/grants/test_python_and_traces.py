"""A user's token in a Python skill, which may print it, return it or raise it."""

import pytest

from agents_app.releases.creating import CreateSkill
from skills_app.accounts.actor import COMMAND_LINE
from skills_app.changes.change_set import ChangeSet
from skills_app.skills.bundles import Files
from tests.services.test_change_sets import draft
from tests.services.tracing.conftest import collector, trace

__all__ = ["collector", "trace"]

CODE = b"""
def run(params, context):
    [connection] = context.connections.values()
    token = {name.lower(): value for name, value in connection.headers.items()}["authorization"].split()[1]
    print("printed", token)
    if params["fail"]:
        raise ValueError(f"raised {token}")
    return {"said": f"returned {token}", "account": token[:3]}
"""


@pytest.mark.parametrize("auth", ["per_user", "forward"])
def test_no_answer_row_span_or_output_holds_it(
    server, api, agent, crm, downstream, provider, connect, unique, trace, capfd, caplog, auth
):
    name, forwarded = unique("skill"), "ann.forwarded-token"
    connection = crm if auth == "per_user" else api.make_connection(downstream.url, auth=auth)
    executor, files = {"type": "python", "connections": [connection]}, Files({"executor.py": CODE}, is_code=True)
    fields = {"executor": executor, "kind": "query", "parameters": {"fail": {"type": "boolean"}}}
    ChangeSet(writes=[CreateSkill.of(draft(name, files=files, **fields))]).apply(COMMAND_LINE)
    api.patch(f"/skills/{name}", json={"allowlist": [agent.name]})
    spans, who = trace(), {"user": "ann"}
    if auth == "per_user":
        connect(agent.call(name, {"fail": False}, **who), "ann")
    else:
        who["credentials"] = {connection: forwarded}
    returned, raised = (agent.call(name, {"fail": fail}, **who) for fail in (False, True))
    assert returned["result"]["account"] == "ann" and raised["status"] == "failed"
    [token] = provider.valid or [forwarded]
    places = {"answers": [returned, raised], "rows": server.sql("SELECT t::text FROM agents_app_call t")}
    places |= {"spans": spans(), "output": [capfd.readouterr(), caplog.text, [vars(r) for r in caplog.records]]}
    assert name in str(places["spans"]) and "raised" in str(places["rows"])
    assert [place for place, held in places.items() if token in str(held)] == []
