from contextlib import closing

from tests.harness.clients import expect
from tests.harness.forms import Console


def test_it_says_when_routing_alone_does_not_open_the_gate(
    server, api, make_skill, new_version, add_case, evaluate, model
):
    skill = make_skill(description="Checks the stock.")
    add_case("Any stock left?", skill)
    new_version(skill, description="Use when asked if any stock is left.")
    evaluation = evaluate(skill, connection="")
    assert evaluation["verdict"] == "passed"

    with closing(Console(server, "editor")) as console:

        def warns_and_offers_rollout():
            page = console.get(f"/evaluations/{evaluation['id']}").text
            return "routing alone does not open the gate" in page, "Roll it out" in page

        assert warns_and_offers_rollout() == (False, True)
        expect(api.patch(f"/skills/{skill}", json={"require_evaluation": True}))
        assert warns_and_offers_rollout() == (True, False)
