import pytest

from skills_app.core.cel import EvaluationError, compile_expression
from skills_app.core.paths import pick


@pytest.mark.parametrize(
    ("source", "args", "answer"),
    [
        ("args.start <= args.end", {"start": "2025-01-02", "end": "2025-01-01"}, False),
        ("args.amount > 500", {"amount": 500.5}, True),
        ("args.price * args.count > 100", {"price": 50.5, "count": 2}, True),
        ("args.prices[0] * 2 > 100 && args.code == 'A1 2'", {"prices": [50.5], "code": "A1 2"}, True),
        ("!has(args.end) || args.end > 0", {}, True),
        ("args.n > 1", {"n": 2, "note": "\ud800"}, True),
        ("args.items.all(item, item.n > 0)", {"items": [{"n": 1}] * 5000}, True),
    ],
)
def test_answers(source, args, answer):
    assert compile_expression(source).test({"args": args}) is answer


@pytest.mark.parametrize(
    ("source", "args", "cause"),
    [
        ("args.amount > 1", {}, "amount is missing"),
        ("args.amount", {"amount": 1}, "neither true nor false"),
        ("1 / args.n > 0", {"n": 0}, "zero"),
        ("args.n > 1", {"n": "a"}, "."),
        ("size(args.n.map(x, x)) > 0", {"n": [1] * 2001}, "at most 2000"),
    ],
)
def test_no_answer_is_an_evaluation_error(source, args, cause):
    with pytest.raises(EvaluationError, match=cause):
        compile_expression(source).test({"args": args})


@pytest.mark.parametrize(
    ("source", "cause"), [("args.a >", "column 9"), ("len(args.a) > 1", "no function called len"), ("1" * 2001, "2000")]
)
def test_a_bad_expression_is_refused_when_compiled(source, cause):
    with pytest.raises(ValueError, match=cause):
        compile_expression(source)


def test_variables_leave_out_loop_variables():
    assert compile_expression("args.a.all(x, x < context.limit)").variables == {"args", "context"}


VALUE = {"data": {"rows": [{"id": 1}, {"id": 2}], "none": None}, "@odata.count": 2}


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("data.rows.1.id", 2),
        ("$.data.rows[0].id", 1),
        ("data.rows.id", [1, 2]),
        ("data.none", None),
        ("@odata.count", 2),
        ("", VALUE),
    ],
)
def test_pick(path, found):
    assert pick(VALUE, path) == found


@pytest.mark.parametrize("path", ["gone", "data.rows.2", "data.none.id", "data.rows.name"])
def test_pick_raises_for_what_is_not_there(path):
    with pytest.raises(LookupError):
        pick(VALUE, path)


def test_size_counts_characters():
    source = "size(args.city) == 2 && args.city.size() == 2 && size(args.ids) == 1 && args.size == 'size(x)'"
    assert compile_expression(source).test({"args": {"city": "深圳", "ids": [7], "size": "size(x)"}})
    with pytest.raises(EvaluationError):
        compile_expression("size(args.n) > 0").test({"args": {"n": 5}})
