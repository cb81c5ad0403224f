"""Groups, trying a message, confusable pairs and "why not used", through the management API."""

import pytest

from tests.harness.clients import expect
from tests.harness.waiting import unique


def why(shop, name, **query):
    answer = expect(shop.api.get(f"/skills/{shop[name]}/why", params={"agent": shop.agent.name, **query}))
    return answer["blocked_by"], {gate["gate"]: gate for gate in answer["gates"]}


def test_a_trial_shows_the_runtimes_list_with_reasons(shop):
    query = {"message": "refunds for my order", "limit": 1}
    trial = expect(shop.api.get("/routing/selection", params={"agent": shop.agent.name, **query}))

    offered, missed = trial["skills"]
    assert [offered["skill"]] == shop.select(**query)
    assert (offered["tier"], offered["reasons"]["words"]) == ("match", ["refunds", "order"])
    assert (missed["skill"], missed["rank"], missed["tier"]) == (shop["track"], 2, None)
    assert offered["tokens"] == trial["tokens"] < trial["tokens_of_all"]


def test_the_most_confusable_pair_is_first(shop):
    twin = shop.add("refund_too", "Refund the money that was paid for an order.")
    pairs = expect(shop.api.get("/routing/confusable", params={"agent": shop.agent.name}))["pairs"]
    assert set(pairs[0]["skills"]) == {shop["refund"], twin}


def test_why_names_each_closed_gate_in_turn(shop):
    name = shop.add("gift", "Wrap a gift.", enabled=False, allowlist=[], publish=False)
    blocked, gates = why(shop, "gift")
    assert blocked == "switch"
    assert [gates[gate]["outcome"] for gate in ("allowlist", "version", "rank")] == ["blocked", "blocked", "skipped"]

    shop.change("gift", enabled=True)
    assert why(shop, "gift")[0] == "allowlist"
    shop.change("gift", allowlist=[shop.agent.name])
    expect(shop.api.put(f"/skills/{name}/rollout", json={"version": 1, "percent": 50}))
    shop.settle()
    for user in map(str, range(12)):
        assert why(shop, "gift", user=user)[0] == (None if name in shop.agent.versions(user=user) else "version")

    expect(shop.api.post(f"/skills/{name}/publish", json={"version": 1}))
    assert why(shop, "gift", message="refund", limit=2)[0] == "rank"
    blocked, gates = why(shop, "gift", message="wrap it", limit=2)
    assert (blocked, gates["rank"]["findings"][0]) == (None, "It ranks 1 of 7.")
    assert gates["lint"]["outcome"] == "warning"

    expect(shop.api.patch(f"/agents/{shop.agent.name}", json={"enabled": False}))
    assert why(shop, "gift")[0] == "agent"


def test_too_many_core_skills_are_a_warning(shop):
    for number in range(11):
        shop.add(f"core{number}", "Always there.", core=True)
    assert "11 core skills" in why(shop, "refund", message="refund")[1]["length"]["findings"][0]


def test_unknown_names_are_not_found(shop):
    expect(shop.api.get("/routing/selection", params={"agent": "nobody"}), 404)
    expect(shop.api.get("/skills/nothing/why", params={"agent": shop.agent.name}), 404)


def test_a_group_is_kept_changed_and_audited(shop):
    api, name = shop.api, unique("售后/VIP")
    expect(api.put(f"/groups/{name}", json={"keywords": [" refund ", "", "refund", "退款"]}))
    moved = api.post("/bulk/group", json={"skills": [shop["refund"], shop["track"]], "group": name})
    assert moved.status_code == 204

    group = expect(api.put(f"/groups/{name}", json={"description": "After the sale."}))
    assert group == {
        "name": name,
        "description": "After the sale.",
        "keywords": ["refund", "退款"],
        "agents": [],
        "team": "default",
        "skills": 2,
    }
    assert group in expect(api.get("/groups"))["results"]
    assert expect(api.get("/audit", params={"target": name}))["results"][0]["action"] == "group.update"
    shop.settle()
    assert set(shop.select("退款", limit=3)) == {shop["refund"], shop["track"]}

    assert api.delete(f"/groups/{name}").status_code == 204
    shop.settle()
    assert shop.select("退款", limit=3) == []


@pytest.mark.parametrize("keywords", [["!!"], ["x" * 101], "refund", [1]])
def test_unusable_keywords_are_refused(api, keywords):
    assert "keywords" in expect(api.put("/groups/bad", json={"keywords": keywords}), 400)["error"]["message"]


def test_moving_never_ends_a_rollout(shop):
    expect(shop.api.post(f"/skills/{shop['track']}/versions", json={"description": "New."}), 201)
    expect(shop.api.put(f"/skills/{shop['track']}/rollout", json={"version": 2, "percent": 10}))
    expect(shop.api.post("/bulk/group", json={"skills": [shop["refund"], shop["track"]], "group": "g"}), 409)
    assert expect(shop.api.get(f"/skills/{shop['refund']}"))["live_version"] == 1
