"""A finding is English for models and the log, and can still be translated after it was stored."""

import json

from skills_app.core.calls.findings import field_name, finding, message_of
from skills_app.core.calls.precheck import Prechecker
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.definition.fields import parse_definition
from skills_app.core.text import Text

PARAMETERS = {
    "n": {"type": "integer", "minimum": 1},
    "city": {"enum": ["a"]},
    "id": {"type": "string", "required": True},
}
CHECKER = Prechecker(parse_definition({"name": "a", "description": "A.", "parameters": PARAMETERS}))


def test_every_finding_keeps_its_template_through_json():
    for arguments in ('{"n": "0", "city": "b", "other": 1}', '{"n": [], "id": 7, "city": null}', '{"n', "[]", "{]"):
        outcome = CHECKER.check(arguments, Caller("shop"))
        assert outcome.problems
        for found in json.loads(json.dumps(outcome.problems + outcome.repairs)):
            assert isinstance(message_of(found), Text) and message_of(found) == found["message"]


def test_an_older_row_or_a_masked_one_is_shown_as_it_was_logged():
    assert message_of({"field": "n", "message": "It is {required}."}) == "It is {required}."
    found = finding("n", Text("{name} is wrong.", name="s3cret"))
    for masked in (found | {"message": "*** is wrong."}, json.loads(json.dumps(found).replace("name", "***", 1))):
        assert type(message_of(masked)) is str and message_of(masked) == masked["message"]


def test_a_long_name_is_left_out_whole():
    assert field_name(["items", 2, "4111" * 60]) == "items[2]…"
