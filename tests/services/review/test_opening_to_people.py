"""Opening an agent to people widens who can call its skills."""

from tests.harness.clients import expect


def test_opening_waits_and_closing_does_not(agent, author, reviewer, start_review):
    def change(**settings):
        return author.api.patch(f"/agents/{agent.name}", json=settings)

    start_review()
    asked = expect(change(sign_in=True, sign_in_teams=["default"]), 202)["change_request"]["id"]
    assert (
        agent.post(agent.base_url.join(f"/mcp/agents/{agent.name}"), headers={"Authorization": ""}).status_code == 404
    )
    expect(reviewer.api.post(f"/change-requests/{asked}/decision", json={"approve": True}))
    assert expect(author.api.get(f"/agents/{agent.name}"))["sign_in"] is True
    assert (change(sign_in_teams=[]).status_code, change(sign_in=False).status_code) == (202, 200)
