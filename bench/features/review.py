"""Writes while a second person has to approve them."""

from bench.timing import median_ms_over
from tests.harness import connecting
from tests.harness.clients import expect
from tests.harness.imports.files import upload
from tests.harness.waiting import unique


def review(store, skills):
    """skills in the store"""
    server, api, revisions, waiting = store.server, store.api, {}, []
    stored = server.sql("SELECT count(*) FROM skills_app_skill")[0]["count"]
    upload(api, [{"name": f"tool_{n}", "description": f"Finds order {n}."} for n in range(stored, skills - 14)])
    names = [store.skill(store.system.executor()) for _ in range(14)]

    def save(name):
        revisions[name] = store.add_version(name, description=unique("Finds an order"))["revision"]

    def publish(name):
        waiting.append(expect(api.post(f"/skills/{name}/publish", json={"version": 2}), 202)["change_request"]["id"])

    def approve(request):
        decided = expect(store.reviewer.post(f"/change-requests/{request}/decision", json={"approve": True}))
        assert decided["status"] == "approved"

    def publish_in_console(name):
        sent = connecting.press(store.console, f"/skills/{name}/publish", version=2, expected_revision=revisions[name])
        waiting.append(int(sent.headers["Location"].removeprefix("/approvals/changes/")))

    def approve_in_console(request):
        sent = connecting.press(store.reviewer_console, f"/approvals/changes/{request}/decision", approve="true")
        assert "The change is applied" in store.reviewer_console.get(sent.headers["Location"]).text

    yield "Saving a version with review off, API", median_ms_over(save, names)
    expect(api.patch("/teams/default", json={"require_review": True}))
    yield "Saving a version with review on, API", median_ms_over(save, names)
    yield "A publish that waits for review, API", median_ms_over(publish, names[:7])
    yield "Its approval, API", median_ms_over(approve, waiting)
    yield "A publish that waits for review, console", median_ms_over(publish_in_console, names[7:])
    yield "Its approval and the next page, console", median_ms_over(approve_in_console, waiting[7:])
    assert {store.agent.call(name)["version"] for name in names} == {2}
    approve(expect(api.patch("/teams/default", json={"require_review": False}), 202)["change_request"]["id"])
