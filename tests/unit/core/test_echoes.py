import html
import json
from urllib.parse import quote, quote_plus

from hypothesis import given
from hypothesis import strategies as st

from skills_app.core.masking.echoes import WITHHELD, KnownValues, Search

ESCAPES = [str, html.escape, quote, quote_plus, lambda text: json.dumps(text)[1:-1]]
ESCAPES += [lambda text: text.encode("ascii", "xmlcharrefreplace").decode()]
secrets = st.text("ab1 <>&'\"/=@张三😀", max_size=8).map("SECRET-{}-END".format)


@given(secrets, st.lists(st.sampled_from(ESCAPES), max_size=2), st.integers(0, 300))
def test_no_spelling_of_a_known_value_survives(secret, escapes, others):
    echo = secret
    for escape in escapes:
        echo = escape(echo)
    known = KnownValues([secret, *(f"other-{n}" for n in range(others))])

    assert Search(known).hide(f"before {echo} after") == "before *** after"


def test_values_that_overlap_leave_no_piece_behind():
    assert Search(KnownValues(["12345678", "56789012"])).hide("a 123456789012 b") == "a *** b"


def test_what_cannot_be_searched_within_the_budget_is_withheld():
    search = Search(KnownValues(f"value-{n}" for n in range(1000)))

    assert search.hide("a short text") == "a short text"
    assert search.hide("x" * 5_000_000) == WITHHELD
