"""POST /runtime/v1/tools/select, ranking by keywords. test_embeddings.py covers meaning."""

import pytest

from skills_app.core.values import jsontext
from skills_app.core.values.tokens import estimate_tokens
from tests.harness.clients import expect
from tests.harness.shop import selected
from tests.harness.waiting import unique, wait_until


def test_core_skills_come_first_then_the_best_matches(shop):
    core = shop.add("greet", "Say hello.", core=True)
    answer = expect(shop.agent.post("/tools/select", json={"message": "refund for my order", "limit": 3}))

    names = [tool["function"]["name"] for tool in answer["tools"]]
    assert names == [core, shop["refund"], shop["track"]]
    assert answer["versions"] == dict.fromkeys(names, 1)
    assert answer["ranker"] == "keyword"


def test_chinese_is_matched_without_spaces(shop):
    assert shop.select("深圳仓还有多少库存", limit=2)[0] == shop["stock"]


def test_nonsense_gets_the_core_skills_even_past_the_limit(shop):
    core = [shop.add(name, "Always there.", core=True) for name in ("one", "two")]
    assert shop.select("zzz qqq", limit=3) == shop.select("refund", limit=1) == core


def test_an_agent_whose_skills_fit_gets_them_all_best_first(shop):
    names = shop.select("weather")
    assert names[0] == shop["weather"]
    assert sorted(names) == sorted(shop.agent.versions())


def test_an_agent_without_skills_gets_none(api):
    assert selected(api.make_agent(), "hello") == []


def test_nothing_outside_the_allowlist_is_offered(api, shop):
    api.make_skill(description="Refund an order.", group=(group := unique("g")), tags=["money"])
    shop.change("refund", enabled=False)
    assert shop.select("refund", limit=3, groups=[group], tags=["money"]) == []


def test_each_user_is_ranked_on_the_version_that_they_get(api, shop):
    name = shop["weather"]
    expect(api.post(f"/skills/{name}/versions", json={"description": "Umbrella advice."}), 201)
    expect(api.put(f"/skills/{name}/rollout", json={"version": 2, "percent": 0, "users": ["pinned"]}))
    shop.settle()

    def versions(message, user):
        return expect(shop.agent.post("/tools/select", json={"message": message, "user": user, "limit": 3}))["versions"]

    assert versions("umbrella", "pinned") == {name: 2}
    assert versions("umbrella", "other") == {}
    assert versions("forecast", "other") == {name: 1}
    assert versions("forecast", "pinned") == {}


def test_a_keyword_or_a_name_pulls_a_group_in(api, shop):
    group = unique("售后")
    member = shop.add("complain", "File a grievance.", group=group, tags=["vip"])
    expect(api.put(f"/groups/{group}", json={"keywords": ["angry", "生气"]}))
    shop.settle()

    assert shop.select("我很生气", limit=2) == [member]
    assert shop.select("Angry about my refund", limit=2) == [shop["refund"], member]
    assert shop.select("refund", limit=2) == [shop["refund"]]
    assert shop.select("refund", limit=2, groups=[group]) == shop.select("refund", limit=2, tags=["vip"])
    assert member in shop.select("refund", limit=2, groups=[group, "no such group"])


def test_a_follow_up_keeps_the_skills_just_used(shop):
    shop.agent.call(shop["track"], conversation="c1")
    assert shop.select("and the other one?", limit=2, conversation="c1") == [shop["track"]]
    assert shop.select("and the other one?", limit=2, conversation="c2") == []

    shop.change("track", enabled=False)
    assert shop.select("and the other one?", limit=2, conversation="c1") == []


def test_a_temporary_skill_is_offered_in_its_conversation_only(shop):
    expect(
        shop.agent.post("/conversations/c1/skills", json={"name": "pick", "description": "Pick.", "ttl_s": 600}), 201
    )
    shop.settle()
    assert shop.select("refund", limit=2, conversation="c1") == ["pick", shop["refund"]]
    assert shop.select("refund", limit=2, conversation="c2") == [shop["refund"]]


def test_a_token_budget_skips_what_does_not_fit(shop):
    costly = shop.add("refund_manual", "Refund, refund. " * 300)
    assert costly in shop.select("refund")

    tools = expect(shop.agent.post("/tools/select", json={"message": "refund", "max_tokens": 120}))["tools"]
    assert tools[0]["function"]["name"] == shop["refund"]
    assert sum(estimate_tokens(jsontext.dumps(tool)) for tool in tools) <= 120


def test_other_formats_keep_the_order(shop):
    body = {"message": "weather", "limit": 1}
    assert expect(shop.agent.post("/tools/select", json=body | {"format": "anthropic"}))["tools"][0]["input_schema"]
    assert shop["weather"] in expect(shop.agent.post("/tools/select", json=body | {"format": "prompt"}))["prompt"]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "message"),
        ({"message": ["hi"]}, "message"),
        ({"message": "hi", "limit": 0}, "limit"),
        ({"message": "hi", "limit": True}, "limit"),
        ({"message": "hi", "groups": "orders"}, "groups"),
        ({"message": "hi", "format": "xml"}, "format"),
        ({"message": "hi", "usr": "u1"}, "usr"),
    ],
)
def test_a_bad_request_names_its_field(api, body, field):
    assert list(expect(api.make_agent().post("/tools/select", json=body), 400)["error"]["fields"]) == [field]


def test_odd_and_huge_messages_are_ranked(shop):
    for message in ("\\u0000 \\ud800 weather", "x " * 500_000 + "weather"):
        body = f'{{"message": "{message}", "limit": 1, "conversation": "\\u0000"}}'
        assert list(expect(shop.agent.post("/tools/select", content=body))["versions"]) == [shop["weather"]]


def test_a_model_can_search_again(api, shop):
    assert shop.agent.call("find_skills", {"query": "weather"})["error"]["code"] == "SKILL_UNAVAILABLE"
    expect(api.patch(f"/agents/{shop.agent.name}", json={"find_skills": True}))
    shop.settle()

    assert shop.select("refund for my order", limit=2) == [shop["refund"], "find_skills"]
    assert "find_skills" not in shop.select("refund")
    call = shop.agent.call("find_skills", {"query": "天气 weather", "limit": 1})
    assert [skill["name"] for skill in call["result"]["skills"]] == [shop["weather"]]
    assert expect(api.get(f"/calls/{call['call_id']}"))["skill"] == "find_skills"


def test_successful_messages_teach_one_agent_until_their_calls_go(server, api, shop):
    other = api.make_agent()
    both = {"skills": list(shop.names.values()), "allowlist": [shop.agent.name, other.name]}
    assert api.post("/bulk/skills", json=both).status_code == 204
    shop.settle()
    assert shop.select("brolly needed?", limit=2) == selected(other, "brolly needed?", limit=2) == []

    shop.finish("refund", "brolly needed, secretly", error="It failed.")
    shop.finish("weather", "brolly needed, secretly", result="Rain.")
    wait_until(lambda: shop.select("brolly needed?", limit=2) == [shop["weather"]])
    assert "secretly" not in shop.agent.post("/tools/select", json={"message": "brolly"}).text
    assert selected(other, "brolly needed?", limit=2) == []

    server.sql("DELETE FROM agents_app_call WHERE agent = %s", [shop.agent.name])
    wait_until(lambda: shop.select("brolly needed?", limit=2) == [])


def test_a_ranker_that_dies_is_replaced(server, shop):
    shop.select("weather")
    killed = server.children("ranker")
    for process in killed:
        process.kill()
    assert killed
    assert shop.select("weather", limit=1) == [shop["weather"]]
