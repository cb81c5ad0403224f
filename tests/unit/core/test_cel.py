"""Conditions: CEL as its specification has it, with each number's type taken from the schema."""

import cel as reference
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skills_app.core.calls.conditions import is_success, rule_holds, step_applies, step_problem
from skills_app.core.calls.precheck import Prechecker
from skills_app.core.calls.vocabulary import Caller, Status
from skills_app.core.cel import EvaluationError, compile_expression
from skills_app.core.definition.fields import Definition, parse_definition
from skills_app.core.errors import Invalid

NUMBER, INTEGER, TEXT = {"type": "number"}, {"type": "integer"}, {"type": "string"}
PARAMETERS = {
    "type": "object",
    "properties": {
        "total": NUMBER,
        "n": INTEGER,
        "rate": NUMBER | {"enum": [1, 2, 3]},
        "name": TEXT,
        "at": TEXT,
        "free": {},
        "items": {"type": "array", "items": {"$ref": "#/$defs/item"}},
    },
    "$defs": {"item": {"type": "object", "properties": {"price": NUMBER, "count": INTEGER}}},
}
SKILL = {"name": "pay", "description": "Pays.", "parameters": PARAMETERS}
AT = "timestamp('2025-01-01T01:30:15.250+08:00')"


def holds(source, context=None, **arguments):
    """Through saving too, so that whatever runs here is also accepted."""
    definition = parse_definition(SKILL | {"risk": source})
    return rule_holds(source, definition, arguments, Caller("shop", context=context or {}))


@pytest.mark.parametrize("spell", [int, float])
@pytest.mark.parametrize(
    "source",
    [
        "args.total / args.n > 100",
        "args.total / 2 == 100.5 && 201 / args.n == 100",
        "args.rate / 2 == 1.5",
        "args.n % 2 == 0 && args.total % 2 == 1 && args.total * 1e-3 < 1",
        "size(args.items) + 1 == 2 && args.total * 0.5 > 100",
        "args.items.all(item, item.price / 2 == 1.5 && item.count / 2 == 1)",
        "(true ? args.items : []).filter(item, true)[0].count / 2 == 1",
        "type(args.total) == double && type(args.n) == int && type(args.free) == double",
        "context.limit / 2 == 1.5 && int(context.limit) / 2 == 1 && [0, 1, 2, 3][context.limit] == 3",
        "string(args.total) == '201' && args.total in [201] && {201: true}[args.total]",
    ],
)
def test_the_schema_decides_a_numbers_type_and_never_its_spelling(source, spell):
    item = {"price": spell(3), "count": spell(3)}
    numbers = {"total": spell(201), "n": spell(2), "rate": spell(3), "free": spell(3)}
    assert holds(source, {"limit": spell(3)}, items=[item], **numbers)


@pytest.mark.parametrize("total", ["201", "201.0", "2.01e2"])
def test_a_rule_refuses_an_amount_however_it_is_spelled(total):
    rules = [{"check": "args.total / args.n <= 100", "message": "Too much each."}]
    outcome = Prechecker(parse_definition(SKILL | {"rules": rules})).check(f'{{"total":{total},"n":2}}', Caller("a"))
    assert outcome.error.message == "Too much each."


def test_a_long_id_keeps_its_digits():
    assert holds("args.free == context.id", {"id": 2**70 + 1}, free=2**70 + 1)
    assert not holds("args.free == context.id", {"id": 2**53}, free=2**53 + 1)
    assert not holds("args.n == context.id", {"id": 2**70}, n=2**70 + 1)


def test_a_status_is_an_integer_and_a_body_has_no_schema():
    assert is_success("status / 100 == 2 && body.sum / 2 == 1.5 && body.code == 0", 201, {"sum": 3, "code": 0.0})


def test_a_steps_condition_knows_the_workflows_parameters():
    steps = [{"skill": "look", "output_mapping": {"left": "name"}}]
    workflow = parse_definition(SKILL | {"executor": {"type": "workflow", "steps": steps}})
    variables = {"n": 3.0, "total": 3, "name": 3, "type": "a"}
    when = "n / 2 == 1 && vars.n / 2 == 1 && args.n / 2 == 1 && total / 2 == 1.5 && name / 2 == 1.5 && type == 'a'"
    assert step_problem(when, workflow, variables) is None
    assert step_applies(when, workflow, variables, {"n": 3}, Caller("shop"))
    assert "does not take (int, string)" in step_problem("n > 'a'", workflow, variables)


@pytest.mark.parametrize(
    "source",
    [
        f"{AT}.getHours() == 17 && {AT}.getFullYear() == 2024 && {AT}.getMonth() == 11 && {AT}.getDate() == 31",
        f"{AT}.getHours('Asia/Shanghai') == 1 && {AT}.getHours('-05:30') == 12 && {AT}.getHours('UTC') == 17",
        f"{AT}.getDayOfWeek() == 2 && {AT}.getDayOfMonth() == 30 && {AT}.getDayOfYear('+08:00') == 0",
        f"{AT}.getMilliseconds() == 250 && string({AT}) == '2024-12-31T17:30:15.25Z'",
        "timestamp('2025-07-01T12:00:00Z').getHours('America/New_York') == 8",
        f"{AT} + duration('1h30m') - {AT} == duration('5400s') && timestamp(int({AT})) < {AT}",
        "duration('-90m').getHours() == -1 && duration('1.234s').getMilliseconds() == 234",
        "string(duration('1m')) == '60s' && string(timestamp(0)) == '1970-01-01T00:00:00Z'",
        f"type({AT}) == google.protobuf.Timestamp && type(type(1)) == type && type(null) == null_type",
        "-7 / 2 == -3 && -7 % 2 == -1 && 7u / 2u == 3u && 0x10 == 16 && .5 == 5e-1 && -9223372036854775808 < 0",
        "1.0 / 0.0 > 1e308 && 0.0 / 0.0 != 0.0 / 0.0",
        "size('深圳') == 2 && '深圳'.size() == 2 && size(b'深圳') == 6 && size(b'\\xff') == 1",
        r"""'\u6df1\n\101' == "深\nA" && r'\d' == '\\d' && '''a'b''' == "a'b" // A comment""",
        r"matches('A12', '^A\\d+$') && !'A１２'.matches(r'^A\d+$') && 'abc'.contains('b') && 'abc'.endsWith('c')",
        "bool('true') && string(true) == 'true' && int('-12') == -12 && int(2.9) == 2 && double('1e3') == 1000",
        "1 != true && [1] != [true] && !(true in [1]) && !(true in {1: 2}) && {'a': [1]} == {'a': [1.0]}",
        "(args.n > 0 || true) && !(args.n > 0 && false) && [0, 1].exists(x, 1 / x == 1)",
        "[1, 2].map(x, x > 1, x * 2) == [4] && [1, 2].exists_one(x, x == 2) && {'a': 1}.all(key, key == 'a')",
        "[1].all(x, [2].all(x, x == 2) && x == 1) && (false ? args.n > 0 : true)",
        "!has(args.n) && !('n' in args) && has({'a': 1}.a) && user == '' && agent == 'shop'",
    ],
)
def test_what_the_specification_says(source):
    assert holds(source)
    assert not holds(f"!({source}\n)")


@pytest.mark.parametrize(
    ("source", "arguments", "cause"),
    [
        ("args.total > 1", {}, "args.total is missing"),
        ("args.free", {"free": 1}, "neither true nor false"),
        ("args.total / args.n > 0", {"total": 1.5, "n": 0}, "divides by zero"),
        ("args.n + 1 > 0", {"n": 2**63 - 1}, "out of range"),
        ("args.free > 1", {"free": "4111"}, r"> does not take \(string, int\)"),
        ("int(args.name) > 1", {"name": "4111_1"}, "cannot convert"),
        ("{'a': true}[args.name]", {"name": "4111"}, "no such item"),
        ("args.items[-1] == 1", {"items": [1]}, "no such item"),
        ("timestamp(args.at).getHours() > 1", {"at": "4111-01-01"}, "with its offset"),
        (f"{AT}.getHours(args.name) > 1", {"name": "../4111"}, "time zone"),
        ("args.items.all(a, args.items.all(b, a == b)) || true", {"items": [[0] * 900] * 40}, "steps"),
    ],
)
def test_no_answer_is_an_error_that_quotes_no_value(source, arguments, cause):
    with pytest.raises(EvaluationError, match=cause) as error:
        holds(source, **arguments)
    assert "4111" not in str(error.value)


def test_long_lists_and_odd_text_are_no_obstacle():
    items = [{"count": 1}] * 5000
    assert holds(
        "size(args.items.map(x, x.count).filter(x, x > 0)) == 5000 && args.name != ''", items=items, name="\ud800"
    )


CANNOT_RUN = {
    "args.n >": "column 9",
    "args.n = 1": "= cannot stand here",
    "len(args.name) > 1": "no function called len",
    "args.name.lowerAscii() == 'a'": "no function called .lowerAscii",
    "amount > 1": "amount is unknown here",
    "has(args.amout) && args.amout > 1": "amout is not one of the parameters",
    "args.name > 5": r"> does not take \(string, int\)",
    "args.items.all(item, item.count.startsWith('1'))": r"does not take \(int, string\)",
    "args.items.contains(1)": "does not take",
    "size(args.n) > 0": "does not take",
    "args.n && true": "does not take",
    "'a' in args.name": "does not take",
    "args.total + 1": "neither true nor false",
    "args.n / 0 > 1": "divides by zero",
    "args.name.matches('[')": "not a regular expression",
    "timestamp(args.at).getHours('Asia/Shangai') > 9": "time zone",
    "timestamp(args.at).getHours(8) > 9": "does not take",
    "duration('1d') > duration('1h')": "such as 1h30m",
    "args.items.all(1, true)": "takes a name",
    "has(args)": "takes one field",
    r"args.name == '\q'": "not a valid value",
    "9223372036854775808 > 1": "not a valid value",
    "(" * 900 + "true" + ")" * 900: "nested",
    "1" + "+1" * 900 + ">0": "nested",
    "1" * 2001: "2000",
}


@pytest.mark.parametrize("source", CANNOT_RUN, ids=lambda source: source[:40])
def test_what_cannot_run_is_refused_on_save_but_loads_if_it_is_stored(source):
    data = SKILL | {"rules": [{"check": source, "message": "No."}]}
    with pytest.raises(Invalid, match=CANNOT_RUN[source]):
        parse_definition(data)
    arguments = {"n": 1, "total": 1, "name": "a", "at": "2025-01-01T00:00:00Z", "items": [{"count": 1}]}
    assert Prechecker(Definition.model_validate(data)).check(arguments, Caller("shop")).status is Status.REJECTED


def test_a_schema_that_admits_any_argument_lets_a_rule_name_any():
    assert parse_definition(SKILL | {"parameters": PARAMETERS | {"additionalProperties": True}, "risk": "args.x > 1"})
    assert parse_definition(SKILL | {"bind": {"tenant": "context.tenant"}, "risk": "args.tenant == 'a'"})


def _joined(operands, signs):
    return st.tuples(operands, st.sampled_from(signs), operands).map(" ".join)


def _bracketed(inner):
    return st.one_of(inner, inner.map("({})".format))


INTS = st.recursive(
    st.sampled_from(["0", "1", "7", "-3", "9223372036854775807", "size([1, 2])", "[4, 5][1]", "{'a': 2}.a"]),
    lambda inner: _bracketed(_joined(inner, list("+-*/%"))),
    max_leaves=5,
)
CONDITIONS = st.recursive(
    st.one_of(_joined(INTS, ["<", "<=", "==", "!=", ">"]), st.builds("{} in [1, {}]".format, INTS, INTS)),
    lambda inner: st.one_of(
        _bracketed(_joined(inner, ["&&", "||"])),
        inner.map("!({})".format),
        st.builds("({} ? {} : {})".format, inner, inner, inner),
        st.builds("[1, 2].{}(x, x > 1 && {})".format, st.sampled_from(["all", "exists", "exists_one"]), inner),
    ),
    max_leaves=4,
)


def _outcome(run):
    try:
        return run()
    except (EvaluationError, ArithmeticError, TypeError, ValueError, RuntimeError):
        return "error"


@settings(max_examples=300, derandomize=True, deadline=None)
@given(CONDITIONS)
def test_another_implementation_agrees(source):
    assert _outcome(lambda: compile_expression(source).test({})) == _outcome(lambda: reference.evaluate(source))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"()[]{}.,:?!-+/'\"\\1ux", "args", "in", "has", "all", "size", "1.5", " ", "深"])))
def test_any_text_is_saved_or_refused_and_gives_an_answer_or_an_evaluation_error(pieces):
    try:
        assert holds("".join(pieces), n=1) in (True, False)
    except (Invalid, EvaluationError) as refusal:
        assert str(refusal)
