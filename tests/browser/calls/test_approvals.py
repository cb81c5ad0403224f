import asyncio
import threading

from playwright.sync_api import expect

from tests.harness.clients import expect as answered

AMOUNT = {"properties": {"amount": {"type": "integer"}, "card": {"type": "string"}}}


def open_card(page, question):
    """Other tests may have left calls waiting, so it may be on a later page."""
    page.goto("/approvals")
    card = page.get_by_role("article", name=question)
    while not card.count():
        page.goto("/approvals" + page.get_by_role("link", name="Next").get_attribute("href"))
    return card


def test_an_operator_approves_one_call_and_declines_another(sign_in, agent, make_skill, downstream, unique):
    downstream.on("/refunds", {"paid": True})
    tag = unique("refund")
    skill = make_skill(
        parameters=AMOUNT,
        executor=downstream.executor("/refunds", "POST"),
        confirm_by="operator",
        confirmation_message=f"{tag} 退款 ¥{{amount}}？",
        sensitive=["card"],
    )
    small, large = (agent.call(skill, {"amount": amount, "card": "4000123412341234"}) for amount in ("10", 1000))
    page = sign_in("editor")

    card = open_card(page, f"{tag} 退款 ¥10？")
    for text in ('"amount": 10,', '"card": "***"', "POST /refunds", agent.name):
        expect(card).to_contain_text(text)
    card.get_by_role("button", name="Approve").click()
    expect(card.get_by_role("status")).to_contain_text("Approved. The call ran.")
    expect(card.get_by_role("button", name="Approve")).to_have_count(0)

    card = open_card(page, f"{tag} 退款 ¥1000？")
    card.get_by_role("button", name="Decline").click()
    expect(card.get_by_role("status")).to_contain_text("Declined.")

    assert [request.json for request in downstream.requests] == [{"amount": 10, "card": "4000123412341234"}]
    assert [answered(agent.get(f"/calls/{call['call_id']}"))["status"] for call in (small, large)] == ["ok", "declined"]


def test_an_approval_that_comes_too_late_says_so(page, api, agent, make_skill, downstream):
    skill = make_skill(executor=downstream.executor("/refunds", "POST"))
    first, second = (agent.call(skill)["call_id"] for _ in range(2))

    page.goto(f"/calls/{first}")
    answered(api.post(f"/calls/{first}/decision", json={"approve": False}))
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("status")).to_contain_text("already declined")

    page.goto(f"/calls/{second}")
    answered(api.patch(f"/skills/{skill}", json={"enabled": False}))
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("status")).to_contain_text("did not run: SKILL_UNAVAILABLE")
    assert not downstream.requests


def test_an_approved_call_that_fails_shows_why(page, agent, make_skill, downstream, unique):
    downstream.on("/loans", {"message": "All are lent out"}, status=400)
    question = unique("lend")
    agent.call(make_skill(executor=downstream.executor("/loans", "POST"), confirmation_message=question))
    card = open_card(page, question)
    card.get_by_role("button", name="Approve").click()
    card.get_by_role("link", name="Approved, but the call failed").click()
    expect(page.get_by_role("main")).to_contain_text("All are lent out")


def test_a_slow_double_click_pays_one_refund(sign_in, agent, make_skill, downstream, unique):
    downstream.on("/refunds", {}, status=504)
    tag = unique("refund")
    executor = downstream.executor("/refunds", "POST")
    skill = make_skill(
        parameters=AMOUNT, executor=executor, confirm_by="operator", confirmation_message=tag + " {amount}"
    )
    for amount in (1, 2):
        agent.call(skill, {"amount": amount})
    page = sign_in("editor")
    card = open_card(page, f"{tag} 1")
    button = card.get_by_role("button", name="Approve")
    button.scroll_into_view_if_needed()
    before, spot = card.bounding_box(), button.bounding_box()

    page.mouse.click(spot["x"] + 5, spot["y"] + 5)
    expect(card.get_by_role("status")).to_contain_text("It may have taken effect")
    assert card.bounding_box() == before
    page.mouse.click(spot["x"] + 5, spot["y"] + 5)

    page.goto("/approvals")
    assert [request.json for request in downstream.requests] == [{"amount": 1}]


def test_a_late_answer_that_contradicts_a_finding_is_raised(page, agent, make_skill, downstream, wait_until):
    answer = threading.Event()
    downstream.on("/refunds", lambda _: asyncio.to_thread(answer.wait, 60))
    skill = make_skill(executor=downstream.executor("/refunds", "POST"), confirmation_policy="never", timeout_s=1)
    call_id = agent.call(skill)["call_id"]

    page.goto(f"/calls/{call_id}")
    expect(page.get_by_role("main")).to_contain_text("The request is still open")
    page.get_by_label("Note").fill("Not in the ledger")
    page.get_by_role("button", name="It did not").click()
    page.get_by_role("dialog").get_by_role("button", name="It did not").click()
    expect(page.get_by_role("complementary", name="Details")).to_contain_text("Not in the ledger")
    answer.set()
    wait_until(lambda: agent.get(f"/calls/{call_id}").json()["status"] == "ok")

    page.goto("/approvals")
    page.get_by_role("link", name=f"A late answer from {skill} contradicts").click()
    expect(page.get_by_role("main")).to_contain_text("took effect after all")
    page.get_by_role("button", name="Mark as dealt with").click()
    expect(page.get_by_role("status")).to_contain_text("dealt with")
    page.goto("/approvals")
    expect(page.get_by_role("link", name=f"A late answer from {skill}")).to_have_count(0)


def test_an_operator_records_what_became_of_an_unknown_action(page, agent, make_skill, downstream):
    downstream.on("/refunds", {}, status=504)
    call = agent.call(make_skill(executor=downstream.executor("/refunds", "POST"), confirmation_policy="never"))
    assert call["status"] == "unknown"

    page.goto(f"/calls/{call['call_id']}")
    page.get_by_label("Note").fill("Receipt RF-7")
    page.get_by_role("button", name="It took effect").click()
    page.get_by_role("dialog").get_by_role("button", name="It took effect").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("OK")

    answer = answered(agent.get(f"/calls/{call['call_id']}"))
    assert answer["status"] == "ok"
    assert "Receipt RF-7" in answer["notes"][0]
