from tests.harness.clients import expect

SECRET = "s3cret-for-the-erp"


def test_secrets_go_in_and_never_come_out(api, server, downstream):
    oauth = {"token_url": f"{downstream.url}/token", "client_id": "console", "client_secret": SECRET}
    name = api.make_connection(downstream.url, headers={"X-Key": SECRET}, oauth=oauth, max_concurrent=3)
    shown = expect(api.get(f"/connections/{name}"))
    assert (shown["header_names"], shown["oauth"]["client_id"], shown["max_concurrent"]) == (["X-Key"], "console", 3)
    refused = api.patch(f"/connections/{name}", json={"headers": {"X-Key": f"{SECRET}\0"}})
    assert refused.status_code == 400
    answers = [refused, api.get("/connections?limit=1000"), api.get(f"/audit?target={name}")]
    assert SECRET not in str(
        [shown, [each.text for each in answers], server.sql("SELECT * FROM skills_app_connection")]
    )


def test_a_patch_keeps_the_secrets_that_it_omits(api, agent, make_skill, downstream):
    name = api.make_connection("http://127.0.0.1:9", headers={"X-Key": SECRET})
    expect(api.patch(f"/connections/{name}", json={"url": downstream.url}))
    assert agent.call(make_skill(executor={"type": "http", "connection": name, "path": "/a"}))["status"] == "ok"
    assert downstream.requests[0].headers["X-Key"] == SECRET


def test_a_bad_certificate_is_refused_by_field(api, downstream):
    response = api.patch(f"/connections/{downstream.connection}", json={"ca_certificate": "not PEM"})
    assert list(expect(response, 400)["error"]["fields"]) == ["ca_certificate"]


def test_a_connection_in_use_cannot_be_deleted(api, make_skill, downstream):
    at, skill = f"/connections/{downstream.connection}", make_skill(executor=downstream.executor())
    assert expect(api.get(at))["skills"] == [skill]
    assert skill in expect(api.delete(at), 409)["error"]["message"]
    expect(api.delete(f"/skills/{skill}"))
    assert (api.delete(at).status_code, api.get(at).status_code) == (204, 404)


def test_the_test_says_whether_the_system_accepts_us(api, downstream):
    name = api.make_connection(downstream.url, headers={"X-Key": SECRET})
    assert expect(api.post(f"/connections/{name}/test")) == {"ok": True, "problem": None}
    downstream.on("*", {"error": f"{SECRET} is wrong"}, status=401)
    failed = api.post(f"/connections/{name}/test")
    assert expect(failed)["ok"] is False
    assert "401" in failed.text
    assert SECRET not in failed.text
