import json
import re
import shlex
import socket
from urllib.parse import urlsplit

import httpx2
import pytest

from tests.harness.clients import Agent, expect
from tests.harness.model import Model
from tests.harness.server import Server
from tests.harness.waiting import wait_until


@pytest.fixture(scope="module")
def demo():
    with Server("--demo") as server:
        banner_call(server)
        yield server


def banner_call(server):
    """Sends the request that the banner's curl command spells."""
    command = wait_until(lambda: re.search(r"curl .*?}'\n", server.output, re.DOTALL))[0]
    _, url, *options = shlex.split(command.replace("\\\n", ""))
    given = list(zip(options[::2], options[1::2], strict=True))
    headers = dict(value.split(": ") for flag, value in given if flag == "-H")
    return expect(httpx2.post(url, headers=headers, content=dict(given)["-d"], trust_env=False))


def agent_of(server, name):
    return Agent(server.url, name, json.loads((server.home / "demo/state.json").read_text())["keys"][name])


def test_the_banner_calls_a_skill(demo):
    assert banner_call(demo)["result"]["order_id"] == "SO-1001"


def test_the_log_fills_with_real_calls(demo):
    def statuses():
        return {call["status"] for call in expect(demo.api.get("/calls?limit=1000"))["results"]}

    wait_until(lambda: statuses() >= {"ok", "rejected", "needs_input", "awaiting_confirmation", "failed", "unknown"})


def test_a_broken_candidate_is_rescued_and_taken_back(demo):
    wait_until(lambda: "refund_rule_engine" in expect(demo.api.get("/attention"))["guard_rollbacks"])
    calls = expect(demo.api.get("/calls?skill=refund_rule_engine&limit=1000"))["results"]
    failed = {call["call_id"] for call in calls if call["version"] == 2 and call["channel"] != "replay"}
    rescued = {call["attempt_of"] for call in calls if call["status"] == "ok" and call["channel"] != "replay"}
    assert failed
    assert failed <= rescued


@pytest.mark.parametrize(("order", "user"), [("SO-1001", "C1002"), ("SO-2001", "C2001")])
def test_customers_see_only_their_own_orders(demo, order, user):
    agent = agent_of(demo, "customer_service_agent")
    for skill in ("order_query", "logistics_track", "after_sales_refund_assess"):
        answer = agent.call(skill, {"order_id": order, "customer_id": "C1001"}, user=user)
        assert answer["status"] == "failed"
        assert "no such order" in answer["error"]["message"]


def test_inventory_is_labelled(demo):
    arguments = {"warehouse_id": 1001, "sku_code": "2000000000039"}
    result = agent_of(demo, "default_agent").call("warehouse_inventory", arguments)["result"]
    assert result == {"仓库": "华东仓", "商品": "保温杯 Flask", "库存数量（件）": 319}


def test_a_refund_from_assessment_to_approval(demo):
    agent, who = agent_of(demo, "customer_service_agent"), {"user": "C1102", "conversation": "refund-test"}
    refund = {"order_id": "SO-3102", "amount": 20, "reason": "damaged"}
    assert agent.call("refund_create", refund, **who)["error"]["code"] == "PREREQUISITE"
    assert agent.call("after_sales_refund_assess", {"order_id": "SO-3102"}, **who)["result"]["refundable"] == 887
    assert agent.call("refund_create", refund | {"reason": "other"}, **who)["status"] == "rejected"
    assert agent.call("refund_create", refund, **who)["status"] == "ok"
    held = agent.call("refund_create", refund | {"amount": 887}, **who)
    assert held["status"] == "awaiting_confirmation"
    assert expect(demo.api.post(f"/calls/{held['call_id']}/decision", json={"approve": True}))["status"] == "ok"


def test_an_expense_is_never_guessed(demo):
    answer = agent_of(demo, "default_agent").call("expense_create", {"amount": 80})
    assert (answer["status"], answer["error"]["fields"]) == ("needs_input", ["expense_type", "department"])


def test_the_python_skills_run_from_the_store(demo):
    agent = agent_of(demo, "default_agent")
    text = agent.call("read_file", {"file_path": "returns.txt"})["result"]["content"]
    assert {"word": "退款", "count": 4} in agent.call("analyze_text", {"text": text})["result"]["top_words"]
    assert agent.call("fetch_page_title", {"url": f"{demo.url}/healthz"})["error"]["code"] == "ADDRESS_NOT_PUBLIC"


def test_contract_skills_work_once_a_model_is_connected(demo):
    agent = agent_of(demo, "default_agent")
    assert "demo_model" in agent.call("contract_flag_risks", {"contract": "自动续约"})["error"]["message"]
    terms = {"parties": ["甲方"], "amount": None, "term": "一年", "payment_terms": None}
    with Model() as model:
        expect(demo.api.patch("/connections/demo_model", json={"url": model.url}))
        for skill, arguments, reply in [
            ("contract_extract_terms", {"contract": "期限一年"}, terms),
            ("contract_compare", {"earlier": "30 天", "later": "90 天"}, {"changes": []}),
            ("contract_flag_risks", {"contract": "自动续约"}, {"risks": []}),
        ]:
            model.script(json.dumps(reply))
            assert agent.call(skill, arguments)["result"] == reply
            assert all(text in model.chats[-1]["messages"][-1]["content"] for text in arguments.values())
            assert model.chats[-1]["model"] == "scripted"  # The one that the connection lists.


def test_a_restart_keeps_changes_and_follows_the_shop_to_a_new_port(demo):
    api = demo.api
    expect(api.patch("/skills/logistics_track", json={"enabled": False}))
    expect(api.patch("/connections/demo_model", json={"url": f"{demo.url}/elsewhere"}))
    before = [(skill["name"], skill["revision"]) for skill in expect(api.get("/skills"))["results"]]
    port = urlsplit(expect(api.get("/connections/demo_shop"))["url"]).port
    assert demo.stop() == 0
    with socket.create_server(("127.0.0.1", port)):
        demo.start()
        assert banner_call(demo)["status"] == "ok"
    assert [(skill["name"], skill["revision"]) for skill in expect(api.get("/skills"))["results"]] == before
    assert expect(api.get("/connections/demo_model"))["url"].endswith("/elsewhere")


def test_the_demo_stays_out_of_a_store_that_uses_its_names(start_server):
    server = start_server()
    assert expect(server.api.get("/skills"))["results"] == []
    server.api.make_skill(name="refund_create")
    server.stop()
    server.args.append("--demo")
    server.start()
    wait_until(lambda: "The demo was not added" in server.output)
    assert [skill["name"] for skill in expect(server.api.get("/skills"))["results"]] == ["refund_create"]
    assert expect(server.api.get("/calls"))["results"] == []
