from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.clients import expect


def names(api, **filters):
    return [skill["name"] for skill in expect(api.get("/skills", params=filters))["results"]]


def test_a_new_skill_is_live_and_allowed_to_nobody(api, agent, unique):
    name = unique("skill")
    skill = expect(api.post("/skills", json={"name": name, "description": "查询订单"}), 201)
    assert skill == expect(api.get(f"/skills/{name}")) | {"warnings": []}
    assert (skill["enabled"], skill["allowlist"], skill["live_version"], skill["rollout"]) == (True, [], 1, None)
    assert skill["definition"]["description"] == "查询订单"
    assert agent.call(name)["error"]["code"] == "SKILL_UNAVAILABLE"
    assert expect(api.post("/skills", json={"name": name, "description": "Again."}), 409)["error"]["fields"]["name"]


@pytest.mark.parametrize(
    ("fault", "field"),
    [
        ({"name": "订单"}, "name"),
        ({"descripton": "x"}, "descripton"),
        ({"parameters": {"type": "object", "properties": {"a": {"type": "objekt"}}}}, "parameters"),
        ({"rules": [{"check": "args.a >", "message": "m"}]}, "rules.0.check"),
        ({"allowlist": ["nobody-has-this-name"]}, "allowlist"),
        ({"allowlist": "*"}, "allowlist"),
        ({"executor": {"type": "python"}}, "executor"),
    ],
)
def test_a_fault_is_reported_by_field_and_nothing_is_stored(api, unique, fault, field):
    name = unique("skill")
    error = expect(api.post("/skills", json={"name": name, "description": "d"} | fault), 400)["error"]
    assert list(error["fields"]) == [field]
    assert api.get(f"/skills/{name}").status_code == 404


def test_a_patch_leaves_omitted_fields_alone(api, agent, make_skill):
    name = make_skill()
    skill = expect(api.patch(f"/skills/{name}", json={"enabled": False}))
    assert (skill["enabled"], skill["allowlist"]) == (False, [agent.name])
    assert expect(api.patch(f"/skills/{name}", json={"allowlist": []}))["enabled"] is False


def test_a_version_leaves_omitted_fields_alone_and_is_not_served(api, agent, make_skill):
    name = make_skill(title="订单", timeout_s=9, max_results=3)
    changes = {"description": "Better.", "max_results": None, "label": "2.10", "note": "Why."}
    version = expect(api.post(f"/skills/{name}/versions", json=changes), 201)
    assert (version["version"], version["label"], version["live"], version["author"]) == (2, "2.10", False, "admin")
    assert [version["definition"][field] for field in ("title", "timeout_s", "max_results")] == ["订单", 9, None]
    assert agent.call(name)["version"] == 1
    assert [each["version"] for each in expect(api.get(f"/skills/{name}/versions"))["results"]] == [2, 1]
    assert expect(api.get(f"/skills/{name}/versions/1"))["live"] is True


def test_a_definition_that_was_read_can_be_sent_back(api, make_skill, downstream, unique):
    definition = expect(api.get(f"/skills/{make_skill(executor=downstream.executor('/a', 'POST'))}"))["definition"]
    copy = definition | {"name": unique("copy")}
    assert expect(api.post("/skills", json=copy), 201)["definition"] == copy


def test_of_two_operators_saving_at_once_one_is_told(api, make_skill):
    name = make_skill()
    revision = expect(api.get(f"/skills/{name}"))["revision"]

    def save(text):
        return api.post(f"/skills/{name}/versions", json={"description": text, "expected_revision": revision})

    with ThreadPoolExecutor() as pool:
        assert sorted(response.status_code for response in pool.map(save, "abcd")) == [201, 409, 409, 409]
    assert len(expect(api.get(f"/skills/{name}/versions"))["results"]) == 2


@pytest.mark.parametrize(
    ("method", "address", "body"),
    [
        ("PATCH", "", {"enabled": False}),
        ("DELETE", "", {}),
        ("PUT", "/rollout", {"version": 2, "percent": 10}),
        ("DELETE", "/rollout", {}),
        ("POST", "/publish", {"version": 2}),
        ("POST", "/rollback", {"version": 1}),
    ],
)
def test_a_stale_write_undoes_nothing(api, make_skill, method, address, body):
    name = make_skill()
    stale = expect(api.get(f"/skills/{name}"))["revision"]
    expect(api.post(f"/skills/{name}/versions", json={"description": "Second."}), 201)
    before = expect(api.get(f"/skills/{name}"))
    response = api.request(method, f"/skills/{name}{address}", json=body | {"expected_revision": stale})
    assert expect(response, 409)["error"]["code"] == "STALE_REVISION"
    assert expect(api.get(f"/skills/{name}")) == before


def test_roll_out_publish_and_roll_back(api, agent, make_skill):
    name = make_skill(description="First.")
    at = f"/skills/{name}"
    expect(api.post(f"{at}/versions", json={"description": "Second.", "timeout_s": 9}), 201)
    rollout = expect(api.put(f"{at}/rollout", json={"version": 2, "percent": 0, "users": ["tester"]}))["rollout"]
    assert (rollout["version"], rollout["percent"], rollout["guard"]) == (2, 0, True)
    assert [agent.call(name, user=user)["version"] for user in ("tester", "other")] == [2, 1]
    assert [expect(api.delete(f"{at}/rollout"))["rollout"] for _ in range(2)] == [None, None]
    assert expect(api.post(f"{at}/publish", json={"version": 2}))["live_version"] == agent.call(name)["version"] == 2
    mixed = expect(api.post(f"{at}/rollback", json={"version": 1, "only": "description"}))["definition"]
    assert (mixed["description"], mixed["timeout_s"]) == ("First.", 9)
    assert expect(api.post(f"{at}/rollback", json={"version": 1}))["live_version"] == agent.call(name)["version"] == 1


def test_archiving_hides_a_skill_and_keeps_its_history(api, agent, make_skill):
    name = make_skill()
    assert expect(api.delete(f"/skills/{name}"))["archived"] is True
    assert (names(api, q=name), names(api, q=name, state="archived")) == ([], [name])
    assert agent.call(name)["status"] == "rejected"
    expect(api.patch(f"/skills/{name}", json={"archived": False}))
    assert agent.call(name)["status"] == "ready"


def test_search_in_both_languages(api, agent, make_skill):
    stock, order = make_skill(title="库存查询", tags=["Warehouse"]), make_skill(description="Finds an order.")
    assert names(api, agent=agent.name, q="库存 warehouse") == [stock]
    assert order in names(api, agent=agent.name, q="FINDS")
    assert names(api, agent=agent.name, q=f"{stock} %") == []


def test_a_bulk_change_applies_to_all_or_none(api, agent, make_skill):
    both = sorted([make_skill(), make_skill()])
    assert api.post("/bulk/skills", json={"skills": [*both, "missing"], "enabled": False}).status_code == 404
    assert not set(both) & set(names(api, agent=agent.name, state="off"))
    assert api.post("/bulk/skills", json={"skills": both, "enabled": False}).status_code == 204
    assert set(both) <= set(names(api, agent=agent.name, state="off"))


def test_the_audit_log_has_each_change_with_before_and_after(api, make_skill):
    name = make_skill()
    expect(api.patch(f"/skills/{name}", json={"enabled": False}))
    changed, created = expect(api.get("/audit", params={"skill": name, "since": "2020-01-01"}))["results"]
    assert (changed["actor"], changed["before"], changed["after"]) == ("admin", {"enabled": True}, {"enabled": False})
    assert (created["action"], changed["action"]) == ("skill.create", "skill.update")
    assert expect(api.get("/audit", params={"skill": name, "until": created["at"]}))["results"] == []
