"""Test cases, and the descriptions that a model drafts from them."""

import json
from itertools import count as numbers
from itertools import islice

from bench.features.store import ORDER
from bench.timing import median_ms, median_ms_over, once_ms
from skills_app.core.evaluations.improving import is_held_out
from tests.harness.clients import expect
from tests.harness.imports.workbooks import xlsx
from tests.harness.waiting import wait_until

BETTER = "Use for inventory."


def workbook(skill, messages):
    rows = enumerate([("message", "skill"), *((message, skill) for message in messages)], 1)
    return xlsx(cases={f"{column}{row}": text for row, texts in rows for column, text in zip("AB", texts, strict=True)})


def import_cases(store, file, count):
    assert expect(store.api.post("/test-cases/import", files={"file": ("cases.xlsx", file)}))["created"] == count


def improve(store, count):
    """test cases, of which at most 70 are used"""
    api, model = store.api, store.model
    store.new_agent()
    skill = store.skill(store.system.executor(), description="Looks up goods.")

    def messages(how_many, held_out):
        numbered = (f"Inventory of {number}?" for number in numbers(10_000))
        return islice((message for message in numbered if is_held_out(message) == held_out), how_many)

    def reply(chat):
        if "tools" not in chat:
            return json.dumps({"drafts": [{"description": text} for text in ("Finds.", BETTER, "Lists goods.")]})
        return model.calls((skill, {})) if BETTER in json.dumps(chat["tools"]) else "Hello."

    def run():
        plan = {"connection": model.connection, "model": "scripted"}
        address = f"/improvements/{expect(api.post(f'/skills/{skill}/improvements', json=plan), 202)['id']}"
        assert wait_until(lambda: expect(api.get(address))["outcome"], interval=0.05) == "saved"

    def run_in_console():
        form = {"improve-connection": model.connection, "improve-model": "scripted"}
        address = store.submit(f"/skills/{skill}/tests/improve", **form)
        wait_until(lambda: "was saved as" in store.page(address), interval=0.05)

    import_cases(store, workbook(skill, [*messages(count * 7 // 10, True), *messages(count * 3 // 10, False)]), count)
    model.default = reply
    yield "Improving a description, until a draft is saved, API", median_ms(run, 1, warm_up=1)
    yield "Improving a description, until a draft is saved, console", once_ms(run_in_console)


def test_cases(store, count):
    """test cases"""
    agent = store.new_agent()
    skill = store.skill(store.system.executor("/orders"), parameters=ORDER)
    file = workbook(skill, [f"Where is order {number}?" for number in range(count)])
    calls = [agent.call(skill, {"order": order})["call_id"] for order in range(9)]

    def from_call(call):
        assert expect(store.api.post(f"/calls/{call}/test-case", json={"message": call}), 201)["skill"] == skill

    yield "Importing them from a workbook, API", once_ms(lambda: import_cases(store, file, count))
    yield "One more, from a call without a message, API", median_ms_over(from_call, calls)
