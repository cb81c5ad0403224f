import pytest

from skills_app.core.values.paths import pick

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
