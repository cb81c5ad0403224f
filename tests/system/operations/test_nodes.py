"""Several nodes on one external Postgres, which accepts only TLS."""

import pytest
from redis import Redis

from tests.harness import faults
from tests.harness.clients import Agent, expect
from tests.harness.trial import Trial

pytestmark = pytest.mark.slow

SCHEDULERS = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objid = hashtext('scheduler')::oid"
SCHEDULERS += " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"


def start_together(*nodes):
    for node in nodes:
        node.start(wait=False)
    return [node.wait_until_ready() for node in nodes if node.subcommand in ("serve", "web")]


def test_two_nodes_migrate_once_and_keep_the_promises(idle_server, external, external_postgres, wait_until, cleanup):
    first, second = start_together(idle_server(**external), idle_server(**external))

    assert first.sql("SELECT app, name FROM django_migrations GROUP BY 1, 2 HAVING count(*) > 1") == []
    assert first.sql("SELECT username FROM skills_app_user") == [{"username": "admin"}]
    assert not (first.home / "postgres").exists()
    # Jobs get through only if the broker, too, connects with TLS.
    wait_until(first.last_sweep)
    assert len(first.sql(SCHEDULERS)) == 1

    here = first.api.make_agent()
    there = Agent(second.url, here.name, here.key)
    cleanup.callback(here.close)
    cleanup.callback(there.close)
    skill = first.api.make_skill(allowlist=[here.name])
    for enabled in (True, False) * 5:
        expect(first.api.patch(f"/skills/{skill}", json={"enabled": enabled}))
        assert there.call(skill)["status"] == ("ready" if enabled else "rejected")

    def break_both(trial):
        faults.kill_web_worker(trial)
        external_postgres.stop()
        external_postgres.start()

    assert Trial(first, second).run(break_both).broken == {}


def test_web_worker_and_scheduler_run_apart_on_redis(idle_server, external, redis, wait_until):
    def node(subcommand):
        return idle_server(subcommand=subcommand, BROKER_URL=redis.url, **external)

    leader = node("scheduler")
    [web] = start_together(node("web"), leader)
    with Redis.from_url(redis.url) as broker:
        wait_until(lambda: broker.llen("quick"))
    assert web.last_sweep() is None

    start_together(node("worker"), node("worker"), node("scheduler"))
    with web.api.make_agent() as agent:
        skill = web.api.make_skill(allowlist=[agent.name])
        for _ in range(5):
            call_id = agent.call(skill)["call_id"]
            expect(agent.post(f"/calls/{call_id}/result", json={"result": 1}))

    def counted():
        return web.sql("SELECT sum(ok) AS ok FROM agents_app_rollup WHERE skill = %s", [skill])[0]["ok"]

    wait_until(lambda: (counted() or 0) >= 5)
    [led_by] = web.sql(SCHEDULERS)
    assert leader.stop() == 0
    wait_until(lambda: web.sql(SCHEDULERS) not in ([], [led_by]))
    taken_over = web.sql("SELECT now() + interval '1 s' AS at")[0]["at"]
    wait_until(lambda: (web.last_sweep() or taken_over) > taken_over)
    assert counted() == 5
    assert web.sql("SELECT count(*) FROM pgmq.q_quick") == [{"count": 0}]


def test_work_goes_on_by_itself_after_redis_was_away(idle_server, external, redis, wait_until):
    settings = {"BROKER_URL": redis.url, **external}
    first, second = start_together(idle_server(**settings), idle_server(subcommand="web", **settings))
    api, started = first.api, {}

    def redis_away(trial):
        expect(
            api.post("/test-cases", json={"message": "Do it", "skill": trial.steady, "agent": trial.agent.name}), 201
        )
        redis.stop()
        evaluation = expect(api.post(f"/skills/{trial.steady}/evaluations", json={"connection": ""}), 202)
        tools = ("tools.json", '[{"name": "imported", "description": "Arrives late."}]')
        job = expect(api.post("/imports", files={"file": tools}, data={"background": "true"}), 202)
        started.update({f"/evaluations/{evaluation['id']}": "finished", f"/imports/{job['id']}": "done"})
        trial.wait_for_success()
        redis.start()

    assert Trial(first, second).run(redis_away).broken == {}
    wait_until(lambda: {path: expect(api.get(path))["status"] for path in started} == started)
    assert api.get("/skills/imported").status_code == 200


def test_a_broker_is_refused_unless_its_certificate_is_trusted_and_names_it(server, idle_server, redis):
    def connect(address, trusted):
        node = idle_server(home=server.home, BROKER_URL=f"{address}:{redis.port}/0")
        node.env |= {"SSL_CERT_FILE": str(redis.certificate)} if trusted else {}
        code = "from console.celery import app; app.connection_for_write().connect()"
        return node.cli("shell", "--no-imports", "-c", code, check=False)

    # The handshake comes before either protocol, so one server does for both. 127.1 is its address by another name.
    for scheme in ("rediss", "amqps"):
        assert "self-signed certificate" in connect(f"{scheme}://127.0.0.1", trusted=False).stderr
        assert "not valid for '127.1'" in connect(f"{scheme}://127.1", trusted=True).stderr
    assert connect("rediss://127.0.0.1", trusted=True).returncode == 0


def test_a_node_with_another_key_or_a_database_that_cannot_hold_chinese_is_refused(
    idle_server, external, external_postgres
):
    def complaint(**settings):
        return idle_server(**external | settings).cli("token", check=False).stderr

    assert complaint() == ""
    assert "not the one that this store was made with" in complaint(SECRET_KEY="another key, of enough characters")
    assert "encoding is LATIN1" in complaint(DATABASE_URL=external_postgres.new_database("LATIN1"))
