"""A runner gets the user's token, for the job's start and for every poll."""

from tests.harness import connecting
from tests.harness.clients import expect
from tests.harness.signing_in import plain_client
from tests.harness.waiting import wait_until


def act_as_user(api, job, downstream, **settings):
    """Give the job a connection of its own. Returns the connection's name and the skill's fields."""
    connection = api.make_connection(downstream.url, **settings)
    executor = {
        "type": "http",
        "connection": connection,
        "method": "POST",
        "path": job.path,
        "poll": {"interval_s": 0.1},
    }
    return connection, {"executor": executor, "timeout_s": 3600, "confirmation_policy": "never"}


def test_a_forwarded_token_reaches_a_step_in_a_runner(
    server, api, agent, runners, make_job, make_skill, downstream, look_up
):
    erp, fields = act_as_user(api, job := make_job(), downstream, auth="forward")
    flow = make_skill(
        executor={"type": "workflow", "steps": [{"skill": make_skill(**fields)}]}, confirmation_policy="never"
    )
    call = agent.call(flow, credentials={erp: "a-users-own-token"})
    wait_until(lambda: job.polls)
    assert "a-users-own-token" not in str(server.sql("SELECT t::text FROM agents_app_call t"))
    job.finish({"echo": "you sent a-users-own-token"})
    assert "a-users-own-token" not in look_up(call)["result"]["echo"]
    assert {request.headers["Authorization"] for request in downstream.requests} == {"Bearer a-users-own-token"}


def test_a_job_whose_grant_ends_is_not_started_again(
    server, api, agent, runners, make_job, make_skill, downstream, look_up
):
    with connecting.ScriptedProvider() as provider, plain_client(server) as browser:
        crm, fields = act_as_user(api, job := make_job(), downstream, auth="per_user", oauth=provider.oauth)
        skill = make_skill(**fields)
        connecting.connect(browser, agent.call(skill, user="ann")["error"]["url"], provider, "ann")
        call = agent.call(skill, user="ann")
        assert wait_until(lambda: job.polls)[0].headers["Authorization"].removeprefix("Bearer ") in provider.valid
        expect(agent.post(f"/grants/{crm}/disconnect", json={"user": "ann"}))
        assert (look_up(call)["status"], job.starts) == ("unknown", 1)
