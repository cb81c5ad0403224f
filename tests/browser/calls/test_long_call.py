"""A long call's page follows it without being reloaded."""

from playwright.sync_api import expect

from tests.harness.long_calls import make_job

__all__ = ["make_job"]


def test_the_page_shows_progress_and_then_the_result(page, agent, make_job):
    job = make_job()
    page.goto(f"/calls/{agent.call(job.skill)['call_id']}")
    expect(page.get_by_text("Adding up")).to_be_visible()
    job.body = {"percent": 80, "says": "Writing the file"}
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "80.0")
    job.finish({"total": 98765})
    expect(page.get_by_text("98765")).to_be_visible()
    expect(page.get_by_role("button", name="Cancel the call")).to_have_count(0)
