"""A server as it is deployed: behind an HTTPS proxy, scraped by Prometheus, its log read by a collector."""

import json
import re
from itertools import product
from pathlib import Path
from zipfile import ZipFile

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.clients import expect
from tests.harness.downstream import Downstream
from tests.harness.server import Server
from tests.system.operations.released.record import KEY

PROXIED = {"Host": "skills.example.com", "X-Forwarded-Proto": "https", "X-Forwarded-For": "127.0.0.7"}


@pytest.fixture(scope="module")
def deployed():
    settings = {"PUBLIC_URL": "https://skills.example.com/", "METRICS_TOKEN": "scrape"}
    with Server(LOG_FORMAT="json", LOG_LEVEL="info", **settings) as server:
        server.api.headers.update(PROXIED)
        yield server


@pytest.fixture(scope="module")
def calls(deployed):
    with Downstream() as shop, deployed.api.make_agent() as agent:
        shop.connection = deployed.api.make_connection(shop.url)
        shop.on("/", lambda request: {"n": 1} if "fail" not in request.query else request.raw.transport.abort())
        parameters = {"type": "object", "properties": {"fail": {"type": "string"}}}
        skill = deployed.api.make_skill(allowlist=["*"], parameters=parameters, executor=shop.executor())
        return [agent.call(skill, arguments) for arguments in ({}, {}, {"fail": "a private word"})]


def scrape(server):
    text = server.api.get(f"{server.url}/metrics", headers={"Authorization": "Bearer scrape"}).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {(sample.name.removeprefix("agent_skills_"), *sample.labels.values()): sample.value for sample in samples}


def test_metrics_need_their_own_token_and_are_off_without_one(deployed, server):
    assert deployed.api.get(f"{deployed.url}/metrics").status_code == 401
    assert server.api.get(f"{server.url}/metrics", headers={"Authorization": "Bearer"}).status_code == 404


def test_log_lines_are_json_with_the_call_id_and_no_arguments(deployed, calls, wait_until):
    wait_until(lambda: calls[-1]["call_id"] in deployed.output)
    lines = [json.loads(line) for line in deployed.output.splitlines() if line.startswith("{")]

    logged = {line["call_id"]: line["status"] for line in lines if "status" in line and "call_id" in line}
    assert logged == {call["call_id"]: call["status"] for call in calls}
    assert "a private word" not in deployed.output


def test_djangos_deployment_check_is_clean(deployed):
    assert "no issues" in deployed.cli("check", "--deploy", "--fail-level", "WARNING").stdout


def test_pages_insist_on_https_and_know_the_client_behind_the_proxy(deployed):
    assert "https://skills.example.com/set-password/" in deployed.output
    with httpx2.Client(base_url=deployed.url, trust_env=False) as client:
        assert client.get("/sign-in").headers["Location"] == "https://skills.example.com/sign-in"
        assert client.get("/readyz").status_code == 200

        page = client.get("/sign-in", headers=PROXIED)
        assert "Secure" in page.headers["Set-Cookie"]
        assert "Strict-Transport-Security" in page.headers
        token = re.search(r"csrftoken=(\w+)", page.headers["Set-Cookie"])[1]
        headers = PROXIED | {"Origin": "https://skills.example.com", "Cookie": f"csrftoken={token}"}
        form = {"username": "admin", "password": "mistyped", "csrfmiddlewaretoken": token}
        client.post("/sign-in", headers=headers, data=form)

    assert deployed.sql("SELECT host(ip_address) FROM axes_accessattempt") == [{"host": "127.0.0.7"}]


def old_rollups():
    """Three hours of rollups as 0.1.0 stored them, in Postgres's COPY format."""
    places = [("find", 1, 3600), ("", 0, 3600), ("", 0, 60)]
    for number, (place, hour) in enumerate(product(places, (1, 2, 3)), 1):
        counts, latency = (2 * 10**9, 0, 0, 0, hour, 0, 0), f"{{{hour},1{',0' * 35}}}"
        yield "\t".join(map(str, (number, *place, f"2020-01-01 0{hour}:00+00", *counts, latency))) + "\n"


def test_a_backup_from_before_the_totals_keeps_its_counts(unused_server, tmp_path):
    recorded = Path(__file__).parent / "released/0.1.0/backup.zip"
    with ZipFile(recorded) as archive, ZipFile(tmp_path / "old.zip", "w") as old:
        for name in archive.namelist():
            old.writestr(name, "".join(old_rollups()) if name == "agents_app_rollup" else archive.read(name))
    # With no worker, which would add the recorded calls to the counts.
    server = unused_server(SECRET_KEY=KEY, METRICS_TOKEN="scrape", subcommand="web")
    server.cli("restore", tmp_path / "old.zip")

    found = scrape(server.start())
    assert (found["calls_total", "find", "1", "ok"], found["calls_total", "find", "1", "failed"]) == (6e9, 6)
    assert (found["call_duration_seconds_bucket", "0.001"], found["call_duration_seconds_count",]) == (6, 9)


# It comes last, so that the other tests run while it would wait for the statistics job.
def test_metrics_count_calls_by_skill_version_and_status(deployed, calls, wait_until):
    skill = calls[0]["skill"]
    expect(deployed.api.post(f"/skills/{skill}/versions", json={"description": "Another."}), 201)
    expect(deployed.api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": 10}))
    wait_until(lambda: scrape(deployed)["call_duration_seconds_count",] == 3, interval=0.5)

    found = scrape(deployed)
    assert found["calls_total", skill, "1", "ok"] == 2
    assert found["calls_total", skill, "1", "failed"] == 1
    assert found["call_duration_seconds_bucket", "+Inf"] == 3
    assert found["rollout_percent", skill, "2"] == 10
    assert found["database_up",] == found["skills", "true"] == 1
    assert ("heartbeat_age_seconds",) in found
