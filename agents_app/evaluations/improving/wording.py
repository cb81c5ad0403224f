"""An improvement's state in words."""

from agents_app.models.improvements import Improvement
from skills_app.core.evaluations.improving import MAX_QUESTIONS, Outcome
from skills_app.core.text import Text

_NOT_SAVED: dict[str, Text] = {
    Outcome.NO_WINNER: Text("Nothing was saved: no draft clearly beat the live version on the held-out cases."),
    Outcome.NOTHING_TO_FIX: Text(
        "Nothing was drafted: the live version failed none of the studied cases, and no wrong arguments are logged."
    ),
    Outcome.NO_DRAFTS: Text(
        "Nothing was saved: the model gave no usable draft. A draft must be in the form that was asked for, change "
        "something, and quote no user's number or address."
    ),
    Outcome.MODEL_FAILED: Text("Nothing was saved: the model could not be asked."),
    Outcome.OUT_OF_QUESTIONS: Text(
        "Nothing was saved: it reached its limit of {count} questions.", count=MAX_QUESTIONS
    ),
    Outcome.LIVE_CHANGED: Text("Nothing was saved: a draft won, but another version has gone live since the start."),
    Outcome.FAILED: Text("Nothing was saved: an error stopped it."),
}


def state(improvement: Improvement) -> Text:
    if improvement.saved:
        return Text(
            "A draft beat {live} on the held-out cases, and was saved as {saved}. Saving did not publish it.",
            live=str(improvement.baseline),
            saved=str(improvement.saved),
        )
    if improvement.status == Improvement.CANCELLED:
        return Text("Nothing was saved: it was cancelled.")
    if improvement.outcome:
        return _NOT_SAVED[improvement.outcome]
    if improvement.drafts:
        return Text("Testing the drafts on the held-out cases.")
    return Text("Writing drafts.") if improvement.evidence else Text("Finding the cases that the live version fails.")
