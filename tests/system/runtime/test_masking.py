"""Nothing that a request brought reaches the log if it is sensitive, wherever and however it is repeated."""

import html
import json

import pytest

from tests.harness.clients import expect

CARD = "6222021122334455"


@pytest.fixture
def pay(make_skill, downstream):
    def make(**definition):
        usual = {"parameters": {"card": {}}, "sensitive": ["card"], "confirmation_policy": "never"}
        return make_skill(executor=downstream.executor("/pay", "POST"), **usual | definition)

    return make


@pytest.fixture
def log(server, agent):
    """Every readable column of the agent's calls."""
    query = "SELECT to_jsonb(call) - 'sealed' AS row FROM agents_app_call AS call WHERE agent = %s"
    return lambda: json.dumps(server.sql(query, [agent.name]), ensure_ascii=False)


def test_a_batchs_other_rows_hide_it_too(agent, pay, make_skill, downstream, log):
    downstream.on("/note", {"seen": CARD})
    note = make_skill(parameters={"text": {"type": "string"}}, executor=downstream.executor("/note"))
    calls = [{"name": note, "args": {"text": f"card {CARD}"}}, {"name": pay(), "args": {"card": CARD}}]
    expect(agent.post("/calls/batch", json={"tool_calls": calls, "message": f"用 {CARD} 付款"}))
    assert CARD not in log()
    assert log().count("用 *** 付款") == 2


@pytest.mark.parametrize("who", [{"conversation": "c1"}, {"user": "u1"}, {}], ids=str)
def test_earlier_and_later_calls_of_a_message_hide_it_too(agent, pay, make_skill, downstream, log, who):
    downstream.on("/note", {"seen": CARD})
    note = make_skill(parameters={"text": {"type": "string"}}, executor=downstream.executor("/note"))
    said = {"message": f"Pay with {CARD} or 9876543210", **who}
    agent.call(note, {"text": f"{CARD} 9876543210"}, **said)
    agent.call(pay(), {"card": CARD}, **said)
    agent.call(pay(), {"card": "9876543210"}, **said)
    assert agent.call(note, {"text": CARD}, **said)["result"] == {"seen": CARD}
    assert (CARD in log(), "9876543210" in log(), log().count("Pay with *** or ***")) == (False, False, 4)


def test_a_long_message_is_hidden_in_its_earlier_and_later_calls_too(agent, pay, make_skill, log):
    said = {"message": f"Pay with {CARD}. " + "Here is the order. " * 2000, "user": "u1"}
    for skill, arguments in [(make_skill(), {}), (pay(), {"card": CARD}), (make_skill(), {})]:
        agent.call(skill, arguments, **said)
    assert (CARD in log(), log().count("Pay with ***.")) == (False, 3)


def test_a_message_that_was_hidden_whole_stays_hidden(agent, pay, make_skill, log):
    said = {"message": f"Pay with {CARD}", "user": "u1"}
    for skill, arguments in [(make_skill(), {}), (pay(), '{"ca'), (make_skill(), {})]:
        agent.call(skill, arguments, **said)
    assert "Pay with" not in log()


def test_a_short_credential_is_hidden_in_errors_and_the_log(api, agent, make_skill, downstream, log):
    connection = api.make_connection(downstream.url, headers={"X-Api-Key": "k3yz", "X-Region": "east"})
    downstream.on("/bad", {"error": "k3yz is not valid in east"}, status=400)
    downstream.on("/good", {"word": "k3yz"})
    bad, good = (make_skill(executor=downstream.executor(p) | {"connection": connection}) for p in ("/bad", "/good"))
    assert "*** is not valid in east" in agent.call(bad)["error"]["message"]
    assert agent.call(good)["result"] == {"word": "k3yz"}
    assert "k3yz" not in log()


@pytest.mark.parametrize("arguments", [f'{{"card": "{CARD}', f'{{"card": "{CARD[:6]}', '{"ca'])
def test_a_message_is_hidden_when_the_arguments_were_cut_off(agent, pay, log, arguments):
    assert agent.call(pay(), arguments, message=f"Pay with {CARD}")["status"] == "rejected"
    assert CARD[:6] not in log()
    assert CARD[6:] not in log()


def test_a_dropped_argument_and_the_context_are_hidden_in_the_message(agent, pay, log):
    name = pay(bind={"pass_along": "context.token"})
    context = {"token": "tok-of-alice"}
    agent.call(name, {"password": "hunter2x"}, context=context, message="My password is hunter2x, or tok-of-alice")
    assert "hunter2x" not in log()
    assert "tok-of-alice" not in log()


@pytest.mark.parametrize(
    ("card", "echo", "telltale"),
    [
        ([f"62220211{n:08}" for n in range(3000)], " ".join, "62220211"),
        ("O'Brien <6222> & 张三", html.escape, "Brien"),
        ("张三丰", lambda card: card.encode("ascii", "xmlcharrefreplace").decode(), "24352"),
        *((CARD, lambda card, at=at: "x " * at + card, CARD[:6]) for at in (480, 495, 975, 980, 9995)),
    ],
    ids=lambda _: "",
)
def test_an_errors_echo_is_masked_before_it_is_cut(agent, pay, downstream, log, card, echo, telltale):
    downstream.on("/pay", echo(card).encode(), status=400, headers={"Content-Type": "text/plain; charset=utf-8"})
    answer = agent.call(pay(), {"card": card})
    assert (answer["status"], len(answer["error"]["message"]) <= 2000) == ("failed", True)
    assert telltale not in log()
    assert "***" in log()


def test_a_result_that_repeats_its_own_sensitive_value(agent, pay, downstream, log):
    downstream.on("/pay", {"card": CARD, "summary": f"Paid with {CARD}"})
    assert agent.call(pay())["result"]["summary"] == f"Paid with {CARD}"
    assert CARD not in log()


def test_an_error_that_names_a_sensitive_field_is_an_ordinary_failure(agent, pay, make_skill, downstream):
    downstream.on("/pay", {"error": "card declined"}, status=400)
    other = make_skill(executor=downstream.executor("/other", "POST"), confirmation_policy="never")
    calls = [{"name": other}, {"name": pay(), "args": {"card": CARD}}]
    answers = expect(agent.post("/calls/batch", json={"tool_calls": calls}))["calls"]
    assert [answer["status"] for answer in answers] == ["ok", "failed"]
    assert "card declined" in answers[1]["error"]["message"]


@pytest.mark.parametrize("wording", [{}, {"confirmation_message": "Pay {amount} with {authorization}?"}])
def test_a_question_shows_no_bound_or_secret_value(agent, pay, wording):
    bind = {"authorization": "context.token", "account": "context.account"}
    parameters = {"amount": {"type": "number"}, "authorization": {"type": "string"}, "card": {"type": "string"}}
    name = pay(parameters=parameters, bind=bind, confirmation_policy="always", **wording)
    held = agent.call(name, {"amount": 25, "card": CARD}, context={"token": "tok-of-alice", "account": "acct-77"})
    question = held["confirmation"]["message"]
    assert "25" in question
    assert [value for value in ("tok-of-alice", "acct-77", CARD) if value in question] == []


def test_erasing_a_user_forgets_the_values_hidden_in_their_messages(server, api, agent, pay):
    for user in ("ann", "bob"):
        agent.call(pay(), {"card": CARD}, message=f"Pay with {CARD}", user=user)
    expect(api.post("/erasures", json={"user": "ann", "agent": agent.name}))
    assert server.sql('SELECT "user" FROM agents_app_memo WHERE agent = %s', [agent.name]) == [{"user": "bob"}]
