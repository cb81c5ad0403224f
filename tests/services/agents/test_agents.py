from tests.harness.clients import Agent, expect


def works(api, agent, key):
    with Agent(api.url, agent.name, key) as client:
        return client.post("/calls", json={"skill": "any"}).status_code == 200


def test_a_key_is_shown_once_and_stored_as_a_digest(api, server, agent):
    assert agent.key not in api.get(f"/agents/{agent.name}").text + api.get(f"/audit?target={agent.name}").text
    assert agent.key not in str(server.sql("SELECT * FROM agents_app_agentkey"))


def test_rotation_overlaps_until_the_old_key_is_revoked(api, agent):
    rotated = expect(api.post(f"/agents/{agent.name}/keys"), 201)
    new, old = rotated["keys"]
    assert (new["expires_at"] is None, old["expires_at"] is None) == (True, False)
    assert works(api, agent, agent.key) and works(api, agent, rotated["key"])
    assert api.delete(f"/agents/{agent.name}/keys/{old['id']}").status_code == 204
    assert (works(api, agent, agent.key), works(api, agent, rotated["key"])) == (False, True)


def test_rotation_without_overlap(api, agent):
    key = expect(api.post(f"/agents/{agent.name}/keys", json={"overlap_s": 0}), 201)["key"]
    assert (works(api, agent, agent.key), works(api, agent, key)) == (False, True)


def test_settings_change_one_at_a_time(api, agent):
    expect(api.patch(f"/agents/{agent.name}", json={"description": "客服"}))
    changed = expect(api.patch(f"/agents/{agent.name}", json={"enabled": False}))
    assert (changed["description"], changed["enabled"]) == ("客服", False)
    assert not works(api, agent, agent.key)
    assert "time_zone" in expect(api.patch(f"/agents/{agent.name}", json={"time_zone": "Mars"}), 400)["error"]["fields"]


def test_granting_from_the_agents_side_keeps_other_agents(api, agent, make_agent, make_skill):
    name, other = make_skill(), make_agent()
    assert api.post(f"/agents/{other.name}/access", json={"grant": [name]}).status_code == 204
    assert api.post(f"/agents/{agent.name}/access", json={"revoke": [name]}).status_code == 204
    assert (other.call(name)["status"], agent.call(name)["status"]) == ("ready", "rejected")


def test_what_an_agent_is_served_is_what_it_fetches(api, agent, make_skill, wait_until):
    name = make_skill()
    expect(api.post(f"/skills/{name}/versions", json={"description": "Second."}), 201)
    expect(api.put(f"/skills/{name}/rollout", json={"version": 2, "percent": 0, "users": ["tester"]}))
    wait_until(lambda: agent.versions(user="tester").get(name) == 2)
    query = {"user": "tester", "format": "anthropic"}
    served = expect(api.get(f"/agents/{agent.name}/tools", params=query))
    assert served["versions"][name] == 2
    wait_until(lambda: served == expect(agent.get("/tools", params=query)))
