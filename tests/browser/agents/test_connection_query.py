"""A connection's query secrets, as an admin enters them."""

from playwright.sync_api import expect

from tests.harness.clients import expect as answer


def test_a_typed_parameter_replaces_only_its_namesake_and_is_never_drawn(page, api, downstream):
    name = api.make_connection(downstream.url, query={"kept": "s3cret-1", "key": "s3cret-2", "gone": "s3cret-3"})
    page.goto(f"/connections/{name}")
    page.get_by_label("Query parameters", exact=True).fill("key = s3cret-4==")
    page.get_by_label("gone").check()
    page.get_by_label("Most calls a minute").fill("30")
    page.get_by_role("button", name="Save connection").click()
    expect(page.locator(".toast")).to_contain_text("is saved")
    assert "s3cret" not in page.content()
    assert answer(api.get(f"/connections/{name}"))["rate_limit"] == 30
    answer(api.post(f"/connections/{name}/test"))
    assert dict(downstream.requests[-1].query) == {"kept": "s3cret-1", "key": "s3cret-4=="}
