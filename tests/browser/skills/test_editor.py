import json
import re

import pytest
from playwright.sync_api import expect

from tests.harness.clients import expect as answer

AWKWARD = {
    "title": "  订单  ",
    "description": "\nLine one\r\nline two <script>alert(1)</script>\n",
    "examples": ["two\nlines", " padded "],
    "tags": ["a, b"],
    "output_fields": [],
    "output_labels": {"a=b": "甲"},
    "timeout_s": 2.5,
    "extra": {"licence": {"year": 2026}},
    "parameters": {
        "type": "object",
        "properties": {
            "2": {"type": "integer", "maximum": 12345678901234567890},
            "1": {"type": ["string", "null"], "enum": ["深圳, 广东", None], "description": "\nWhere\r\n"},
            "address": {"$ref": "#/$defs/Address"},
        },
        "required": ["1"],
        "$defs": {"Address": {"type": "object", "properties": {"zip": {"type": "string"}}}},
    },
}


def stored(api, name, number):
    return answer(api.get(f"/skills/{name}/versions/{number}"))["definition"]


def save(page):
    page.get_by_role("button", name="Save and compare").click()


def test_a_skill_made_in_the_browser_can_be_called(page, agent, downstream, unique):
    name = unique("stock")
    downstream.on("/stock/A1", {"st": 7, "cost": 3})
    page.goto("/skills/-/new")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Description", exact=True).fill("查询库存")
    page.get_by_role("button", name="Add a parameter").click()
    page.get_by_label("Parameter name").fill("sku")
    page.get_by_label("Required").check()
    page.get_by_label("Runs as").select_option("http")
    page.get_by_label("Connection", exact=True).select_option(downstream.connection)
    page.get_by_label("Path", exact=True).fill("/stock/{sku}")
    page.get_by_text("Result and log").click()
    page.get_by_label("Fields to keep").fill("st\n")
    page.get_by_label("Labels").fill("st＝库存数量（件）")
    page.get_by_label(agent.name).check()
    expect(page.locator("#preview")).to_contain_text('"sku"')
    page.get_by_role("button", name="Create skill").click()
    expect(page.get_by_role("heading", name=name)).to_be_visible()

    assert agent.call(name, {"sku": "A1"})["result"] == {"库存数量（件）": 7}
    assert agent.call(name, {})["status"] == "rejected"


def test_an_edit_changes_nothing_else_even_through_form_and_json(page, api, make_skill):
    name = make_skill(**AWKWARD)
    page.goto(f"/skills/{name}/edit")
    save(page)
    expect(page.get_by_role("alert")).to_contain_text("Nothing has changed")

    page.get_by_label("Parameter description").first.fill("The id")
    page.get_by_role("button", name="JSON").click()
    expect(page.get_by_label("Parameters as JSON Schema")).to_be_visible()
    page.get_by_role("button", name="Form", exact=True).click()
    expect(page.get_by_label("Parameter description").first).to_have_value("The id")
    save(page)
    expect(page.get_by_role("heading", name="Version 2")).to_be_visible()

    wanted = stored(api, name, 1)
    wanted["parameters"]["properties"]["2"]["description"] = "The id"
    assert json.dumps(stored(api, name, 2)) == json.dumps(wanted)


def test_every_field_of_a_definition_has_an_input(page, server):
    code = (
        "from typing import get_args\n"
        "from skills_app.core.definition.fields import Definition, Executor\n"
        "print(*Definition.model_fields.keys() - {'executor'})\n"
        "print(*(f'executor_{name}' for model in get_args(Executor) for name in model.model_fields))"
    )
    page.goto("/skills/-/new")
    inputs = page.locator(".editor [name]").evaluate_all("inputs => inputs.map(input => input.name)")
    assert set(server.python(code).split()) - set(inputs) == set()


def test_errors_sit_by_their_fields_and_keep_what_was_typed(page, make_skill):
    page.goto(f"/skills/{make_skill()}/edit")
    page.get_by_label("Description", exact=True).fill("My careful wording")
    page.get_by_role("button", name="JSON").click()
    page.get_by_label("Parameters as JSON Schema").fill('{"city": ')
    page.get_by_role("button", name="Form", exact=True).click()
    expect(page.locator("#parameter-errors")).to_contain_text("not valid JSON")
    expect(page.get_by_label("Parameters as JSON Schema")).to_have_value('{"city": ')

    page.get_by_label("Parameters as JSON Schema").fill('{"city": {"type": "string", "required": true}}')
    page.get_by_text("Binding, asking and rules").click()
    page.get_by_label("Ask the user for").fill("town")
    save(page)
    expect(page.get_by_label("Ask the user for")).to_have_accessible_description(re.compile("town is not one of"))
    expect(page.get_by_label("Ask the user for")).to_be_focused()
    expect(page.get_by_label("Description", exact=True)).to_have_value("My careful wording")


@pytest.mark.parametrize("published", [True, False])
def test_the_second_of_two_editors_is_told_keeps_their_text_and_undoes_nothing(page, api, make_skill, published):
    name = make_skill(description="First")
    page.goto(f"/skills/{name}/edit")
    page.get_by_label("Description", exact=True).fill("Mine")
    answer(api.post(f"/skills/{name}/versions", json={"timeout_s": 9}), 201)
    if published:
        answer(api.post(f"/skills/{name}/publish", json={"version": 2}))
    save(page)
    expect(page.get_by_role("alert")).to_contain_text("Someone else changed this skill")
    expect(page.get_by_label("Description", exact=True)).to_have_value("Mine")
    assert api.get(f"/skills/{name}/versions/3").status_code == 404

    save(page)
    expect(page.get_by_role("heading", name="Version 3")).to_be_visible()
    assert stored(api, name, 3) == stored(api, name, 2) | {"description": "Mine"}


def test_the_preview_follows_typing_and_hides_bound_arguments(page, make_skill):
    properties = {"customer_id": {"type": "string"}, "order_id": {"type": "string"}}
    name = make_skill(description="查询订单的物流", parameters=properties, bind={"customer_id": "user"})
    page.goto(f"/skills/{name}/edit")
    page.get_by_label("Description", exact=True).fill("查询订单的退款")
    expect(page.locator("#preview ins")).to_have_text("退款")
    page.get_by_label("Format").select_option("anthropic")
    tool = page.locator("#preview pre")
    expect(tool).to_contain_text("input_schema")
    expect(tool).to_contain_text("order_id")
    expect(tool).not_to_contain_text("customer_id")


def test_a_clone_has_the_same_definition_under_a_new_name(page, api, make_skill):
    name = make_skill(**AWKWARD)
    page.goto(f"/skills/{name}")
    page.get_by_label("More").click()
    page.get_by_role("link", name="Clone").click()
    page.get_by_role("button", name="Create skill").click()
    expect(page.get_by_text("No agent may call this skill yet.")).to_be_visible()
    assert stored(api, f"{name}_copy", 1) == stored(api, name, 1) | {"name": f"{name}_copy"}


def test_half_a_character_is_shown_and_kept(page, api, unique):
    name, cut = unique("skill"), "A smile: \ud83d"
    definition = {"name": name, "description": "First", "tags": [cut], "instructions": cut, "fallback_message": cut}
    answer(api.post("/skills", content=json.dumps(definition)), 201)
    assert "A smile: \\ud83d" in page.request.get(f"/skills/{name}").text()
    page.goto(f"/skills/{name}/edit")
    page.get_by_label("Description", exact=True).fill("Second")
    save(page)
    expect(page.get_by_role("heading", name="Version 2")).to_be_visible()
    assert stored(api, name, 2) == stored(api, name, 1) | {"description": "Second"}


def test_a_conflict_keeps_parameters_that_fit_no_rows(page, api, make_skill):
    name = make_skill()
    page.goto(f"/skills/{name}/edit")
    page.get_by_role("button", name="JSON").click()
    page.get_by_label("Parameters as JSON Schema").fill('["city"]')
    answer(api.post(f"/skills/{name}/versions", json={"timeout_s": 9}), 201)
    save(page)
    expect(page.get_by_role("alert")).to_contain_text("Someone else changed this skill")
    assert json.loads(page.get_by_label("Parameters as JSON Schema").input_value()) == ["city"]
