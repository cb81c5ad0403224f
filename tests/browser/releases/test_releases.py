from playwright.sync_api import expect as see

from tests.harness.clients import expect


def confirm(page, name):
    page.get_by_role("main").get_by_role("button", name=name).first.click()
    page.get_by_role("dialog").get_by_role("button", name=name).click()


def test_the_slider_previews_then_rolls_out_and_publishes(page, api, agent, make_skill, downstream):
    downstream.on("/stock", {})
    skill = make_skill(executor=downstream.executor("/stock"))
    expect(api.post(f"/skills/{skill}/versions", json={"description": "When asked, use this."}), 201)
    for user in ("ann", "bo", "", "", ""):
        agent.call(skill, {}, user=user)

    page.goto(f"/skills/{skill}/rollout")
    page.get_by_role("slider").fill("100")
    see(page.get_by_text("Of 3 recent subjects, 3 would get the candidate.")).to_be_visible()
    see(page.get_by_text("the split is by agent")).to_be_visible()
    assert agent.versions(user="ann")[skill] == 1

    page.get_by_label("Percentage").fill("5")
    page.get_by_label("Raise it automatically").check()
    page.get_by_label("Steps, in percent").fill("50, 5")
    page.get_by_role("button", name="Start rollout").click()
    see(page.get_by_text("Each step must be higher")).to_be_visible()
    page.get_by_label("Steps, in percent").fill("5%，50%")
    page.get_by_role("button", name="Start rollout").click()
    see(page.get_by_text("Not enough data yet")).to_be_visible()
    rollout = expect(api.get(f"/skills/{skill}"))["rollout"]
    assert (rollout["percent"], rollout["guard"], rollout["ramp"]["steps"]) == (5, True, [5, 50])

    confirm(page, "Publish")
    see(page.get_by_text("v2 is now live for everyone.")).to_be_visible()
    assert agent.call(skill, {}, user="ann")["version"] == 2


def test_a_page_left_open_undoes_nothing(page, api, make_skill):
    skill = make_skill()
    for number in (2, 3):
        expect(api.post(f"/skills/{skill}/versions", json={"description": f"Number {number}."}), 201)
    expect(api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": 10}))
    page.goto(f"/skills/{skill}/rollout")
    expect(api.put(f"/skills/{skill}/rollout", json={"version": 3, "percent": 10}))
    see(page.get_by_text("has changed since you opened")).to_be_visible()
    confirm(page, "End rollout")
    see(page.get_by_text("Someone else changed")).to_be_visible()
    assert expect(api.get(f"/skills/{skill}"))["rollout"]["version"] == 3


def test_from_test_cases_through_the_gate(page, sign_in, api, agent, make_skill, model):
    stock, orders = make_skill(), make_skill()
    expect(api.post(f"/skills/{stock}/versions", json={"description": "Use for everything."}), 201)
    model.default = lambda chat: model.calls(
        (stock if "everything" in str(chat["tools"]) or "stock" in str(chat["messages"]) else orders, {})
    )

    page.goto(f"/skills/{stock}/tests")
    page.get_by_role("link", name="Import").last.click()
    rows = f"message,skill\n<b>Where</b> is my order?,{orders}\n"
    page.get_by_label("Excel, CSV or JSON Lines file").set_input_files(
        {"name": "cases.csv", "mimeType": "text/csv", "buffer": rows.encode()}
    )
    page.get_by_role("button", name="Import").click()
    see(page.get_by_text("1 added")).to_be_visible()
    page.goto(f"/skills/{stock}/tests")
    page.get_by_role("link", name="Add a test case").click()
    page.get_by_label("The user's message").fill("Any stock?")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("switch", name="Require a passing evaluation").click()
    see(page.get_by_role("switch", name="Require a passing evaluation")).to_be_checked()

    page.get_by_label("Model connection").select_option(model.connection)
    page.get_by_label("Model", exact=True).fill("scripted")
    page.get_by_role("button", name="Evaluate").click()
    see(page.get_by_text("It steals cases that belong elsewhere: 1.")).to_be_visible(timeout=60_000)
    see(page.get_by_text("<b>Where</b> is my order?")).to_be_visible()
    viewer = sign_in("viewer")
    viewer.goto(page.url)
    see(viewer.get_by_text("It steals cases")).to_be_visible()
    assert "my order" not in viewer.content()

    page.goto(f"/skills/{stock}/rollout")
    page.get_by_role("button", name="Start rollout").click()
    see(page.get_by_text("has not passed an evaluation")).to_be_visible()
    page.get_by_label("Reason for overriding the gate").fill("Agreed with support")
    page.get_by_role("button", name="Start rollout").click()
    see(page.get_by_text("Overrode the gate for v2: Agreed with support")).to_be_visible()


def test_adding_a_webhook_and_watching_a_delivery(page, api, downstream, unique, cleanup):
    name = unique("hook")
    cleanup.callback(api.delete, f"/webhooks/{name}")
    downstream.on("/hook", {})
    page.goto("/notifications/-/new")
    page.get_by_role("main").get_by_label("Name").fill(name)
    page.get_by_label("URL").fill(f"{downstream.url}/hook")
    page.get_by_role("button", name="Save").click()
    see(page.get_by_text("whsec_")).to_be_visible()
    page.get_by_role("link", name="Done").click()
    page.get_by_role("row", name=name).get_by_role("button", name="Send a test").click()
    see(page.get_by_role("listitem").filter(has_text="This is a test").get_by_text("Delivered")).to_be_visible()
    assert "webhook.test" in [request.json["type"] for request in downstream.sent_to("/hook")]
