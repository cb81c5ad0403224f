import pytest
from hypothesis import given
from hypothesis import strategies as st

from skills_app.core.calls.trace_context import MAX_STATE_CHARS, NO_TRACE, read_trace, trace_id_in
from skills_app.core.statistics.tokens import Tokens

TRACE, SPAN = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
VALID = f"00-{TRACE}-{SPAN}-01"


@pytest.mark.parametrize(
    "sent",
    [
        *(f"ff-{TRACE}-{SPAN}-01", f"00-{'0' * 32}-{SPAN}-01", f"00-{TRACE}-{'0' * 16}-01"),
        *(VALID.upper(), f"{VALID}-more", f"{VALID}\n", VALID[:-1], "", None, 7),
    ],
)
def test_an_invalid_traceparent_is_dropped_with_its_state(sent):
    assert read_trace(sent, "a=1") == NO_TRACE


def test_a_later_version_is_passed_on_as_the_one_that_we_know():
    assert read_trace(f"01-{TRACE}-{SPAN}-01-more").headers() == {"traceparent": VALID}


def test_only_valid_members_of_the_state_go_on():
    assert read_trace(VALID, "a=1, B=2,,c@d=x y,e=\r\nHost: x,f=中").headers()["tracestate"] == "a=1,c@d=x y"


@given(st.lists(st.text(max_size=300) | st.from_regex(r"[a-z]{1,9}=[a-z]{1,200}", fullmatch=True), max_size=40))
def test_any_state_becomes_a_short_and_plain_header(members):
    state = read_trace(VALID, ",".join(members)).state
    assert len(state) <= MAX_STATE_CHARS
    assert state.isascii()
    assert state.isprintable()


def test_a_pasted_id_may_be_a_whole_traceparent():
    assert [trace_id_in(text) for text in (f" {TRACE.upper()} ", VALID, SPAN)] == [TRACE, TRACE, ""]


@pytest.mark.parametrize("odd", [None, "12", -1, 2**40, 1.5, True])
def test_a_count_of_tokens_that_makes_no_sense_is_zero(odd):
    assert Tokens.of({"prompt_tokens": odd, "completion_tokens": 5}) == (0, 5)
