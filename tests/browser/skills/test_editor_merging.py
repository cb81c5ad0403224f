"""What the editor must not lose: another person's edit, or a value that a row can hardly show."""

from playwright.sync_api import expect

from tests.browser.skills.test_editor import save, stored
from tests.harness.clients import expect as answer
from tests.unit.console.test_editor_values import schema


def test_edits_to_different_parameters_and_executor_fields_are_both_kept(page, api, make_skill, downstream):
    text, executor = {"type": "string"}, downstream.executor("/a")
    name = make_skill(parameters=schema(a=text, b=text), executor=executor)
    page.goto(f"/skills/{name}/edit")
    page.get_by_label("Parameter description").first.fill("Mine")
    page.get_by_label("Required").first.check()
    page.get_by_label("Path", exact=True).fill("/mine")
    theirs = {"parameters": schema("b", a=text, b=text | {"description": "Theirs"})}
    answer(api.post(f"/skills/{name}/versions", json=theirs | {"executor": executor | {"result_path": "data"}}), 201)
    save(page)
    expect(page.get_by_role("alert")).to_contain_text("Someone else changed this skill")
    expect(page.locator("#clashes")).to_have_count(0)
    save(page)
    expect(page.get_by_role("heading", name="Version 3")).to_be_visible()
    saved = stored(api, name, 3)
    assert saved["parameters"] == schema("a", "b", a=text | {"description": "Mine"}, b=text | {"description": "Theirs"})
    assert (saved["executor"]["path"], saved["executor"]["result_path"]) == ("/mine", "data")


def test_a_true_conflict_shows_both_values(page, api, make_skill):
    name = make_skill(parameters=schema(a={"description": "First"}))
    page.goto(f"/skills/{name}/edit")
    page.get_by_label("Parameter description").fill("Mine")
    answer(api.post(f"/skills/{name}/versions", json={"parameters": schema(a={"description": "Theirs"})}), 201)
    save(page)
    expect(page.locator("#clashes")).to_contain_text("Parameters · properties.a.description")
    expect(page.locator("#clashes del")).to_have_text("Theirs")
    expect(page.locator("#clashes ins")).to_have_text("Mine")
    expect(page.get_by_label("Parameter description")).to_have_value("Mine")


def test_adding_to_a_list_keeps_its_other_values_and_a_switch_is_no_conflict(page, api, make_skill):
    before = schema(city={"type": "string", "enum": ["Washington, DC"]}, level={"enum": ["1", 2]})
    name = make_skill(parameters=before, examples=["two\nlines"], output_labels={"a=b": "甲"})
    page.goto(f"/skills/{name}/edit?example=Where+is%0Amy+order")
    expect(page.get_by_label("Example messages")).to_have_value("two\nlines\nWhere is my order")
    for field in page.get_by_label("Allowed values").all():
        field.fill(f"{field.input_value()}, 3")
    page.get_by_label("Labels").fill(page.get_by_label("Labels").input_value() + "\nc = 乙")
    answer(api.patch(f"/skills/{name}", json={"enabled": False}))
    save(page)
    expect(page.get_by_role("heading", name="Version 2")).to_be_visible()
    saved = stored(api, name, 2)
    assert [each["enum"] for each in saved["parameters"]["properties"].values()] == [
        ["Washington, DC", "3"],
        ["1", 2, 3],
    ]
    assert saved["examples"] == ["two\nlines", "Where is my order"]
    assert saved["output_labels"] == {"a=b": "甲", "c": "乙"}


def test_enter_in_a_parameters_name_creates_nothing(page, api, unique):
    name = unique("half")
    page.goto("/skills/-/new")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Description", exact=True).fill("Half written")
    page.get_by_role("button", name="Add a parameter").click()
    page.get_by_label("Parameter name").fill("sku")
    page.keyboard.press("Enter")
    expect(page.locator("#preview")).to_contain_text('"sku"')
    assert api.get(f"/skills/{name}").status_code == 404
