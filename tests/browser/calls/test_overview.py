from playwright.sync_api import expect

from tests.harness.clients import expect as answered


def test_from_an_empty_store_to_a_failing_skill(start_server, sign_in, wait_until):
    server = start_server("--workers", 1)
    api, page = server.api, sign_in(server=server)
    page.goto("/")
    expect(page.get_by_role("heading", name="Four steps to the first call")).to_be_visible()
    agent = api.make_agent()
    skill = api.make_skill(allowlist=[agent.name])
    page.reload()
    expect(page.locator(".steps > .good")).to_have_count(3)

    for _ in range(3):
        agent.call(skill, "{")
    answered(api.post(f"/skills/{skill}/versions", json={"description": "Another."}), 201)
    answered(api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": 10, "guard": False}))
    wait_until(lambda: answered(api.get("/attention"))["failing"])
    page.reload()
    expect(page.locator(".attention > li")).to_contain_text([f"{skill} is failing", f"{skill} is rolling out v2"])
    expect(page.locator(".stats dd").first).to_have_text("3")
    mark = page.locator(".released").first
    mark.hover()
    expect(mark.get_by_text(f"{skill}: v2 → 10%")).to_be_visible()
    page.get_by_role("link", name="See the calls").click()
    expect(page.locator("tbody tr")).to_have_count(3)

    [worker] = server.children("worker-quick")
    worker.suspend()
    try:
        server.sql("SET lock_timeout = '20s'; UPDATE agents_app_heartbeat SET at = now() - interval '5 minutes'")
        page.goto("/")
        expect(page.locator(".attention > li").first).to_contain_text("The background worker is not running.")
    finally:
        worker.resume()
