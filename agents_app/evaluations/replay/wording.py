"""A replay's result in words."""

from agents_app.models import Replay
from skills_app.core.replay.judging import Reason, Verdict
from skills_app.core.text import Text

_REASONS = {
    Reason.ACTION: Text("An action is prechecked, but never run."),
    Reason.NOT_READ_ONLY: Text("The skill is not known only to read, so it is prechecked but not run."),
    Reason.LONG: Text("The skill runs in the background, so it is prechecked but not run."),
    Reason.CONFIRMATION: Text("A person would have to confirm the call."),
    Reason.MASKED: Text("The log masks a value in the arguments."),
    Reason.CONTEXT: Text("The skill may need a value from the call's context, and the log keeps only the names."),
    Reason.UNAVAILABLE: Text("The skill is switched off, or the agent may not call it now."),
    Reason.INCOMPLETE_CASE: Text("The test case lacks something that a real call would have."),
    Reason.OUTAGE: Text("Both versions failed, as in an outage."),
    Reason.UNSTEADY: Text("The same version succeeded on one run and failed on another."),
    Reason.OUT_OF_TIME: Text("The replay reached its time limit."),
    Reason.ERROR: Text("A fault on the server stopped the comparison."),
}


def summary(replay: Replay) -> str:
    """Empty while it runs."""
    counts = replay.counts
    if not counts:
        return ""
    tried = counts["total"] - counts["skipped"]
    if replay.verdict == Verdict.BROKEN:
        return Text(
            "It fails or refuses calls that should work: {count} of {tried}.", count=counts["broken"], tried=tried
        )
    if replay.verdict == Verdict.CHANGED:
        changed = counts["changed"] + counts["fixed"]
        return Text("No call broke, but some got a different answer: {count} of {tried}.", count=changed, tried=tried)
    if not counts["total"]:
        return Text("The skill has no logged calls, and no test cases with arguments.")
    if not tried:
        return Text("None of the calls could be compared.")
    if not counts["same"]:
        return Text("Every call that was checked passes its precheck: {tried}. None was run.", tried=tried)
    if replay.baseline is None:
        return Text("No version is live to compare with. Calls that it answered: {count}.", count=counts["same"])
    return Text("Every call that was compared got the same answer: {count}.", count=counts["same"])


def not_replayed(replay: Replay) -> list[tuple[str, int, str]]:
    """Each reason why calls were not compared, with how many, and the reason in words."""
    return [(reason, count, _REASONS[reason]) for reason, count in replay.reasons.items()]
