"""What a model is told when the pipeline itself ends or holds a call."""

from dataclasses import replace

from agents_app.call_log.writing.statements import LOOP_FAILURES
from skills_app.core.calls.vocabulary import CallError
from skills_app.core.definition.fields import Definition
from skills_app.core.text import Text
from skills_app.executors.failures import TRY_LATER

CHECK_FIRST = "It may have taken effect. Do not repeat it: check with a query, or tell the user that it is unconfirmed."
TELL = "Tell the user that this could not be completed."
JOINED = "The same call was already waiting for confirmation, so this is that call. It will run at most once."
ALREADY_WAITING = CallError("ALREADY_WAITING", "The same call was already waiting, so this one joined it.")
FILES_NOT_KEPT = "The result's files could not be stored, so they cannot be downloaded later."
NO_RESULT = "The skill ran, but a fault on the server lost its result. Do not repeat an action."

DECLINED = CallError("DECLINED", "The call was declined, so it did not run.", "Do not send it again unless asked to.")
EXPIRED = CallError("EXPIRED", "Nobody confirmed the call in time.", "Ask the user whether they still want it.")
INTERRUPTED_ACTION = CallError("INTERRUPTED", "The action was started, but its result never came.", CHECK_FIRST)
INTERRUPTED_QUERY = CallError("SKILL_TIMEOUT", "The skill was started, but its result never came.", TRY_LATER)
CANCELLED = CallError("CANCELLED", "The call was cancelled.", "Do not send it again unless asked to.")
CANCELLED_UNDER_WAY = CallError("CANCELLED", "The call was cancelled after its action had been sent.", CHECK_FIRST)
CRASHED = CallError("EXECUTOR_ERROR", "The skill could not be run because of a fault on the server.", TRY_LATER)
NOT_DONE = CallError(
    "DOWNSTREAM_ERROR", "An operator found that the action did not take effect.", "It may be sent again."
)
STILL_OPEN = CallError(
    "SKILL_TIMEOUT",
    "An operator found no effect so far, but the request is still open and may yet take effect.",
    "Do not send it again yet. Ask for this call's outcome again in two minutes.",
)
GATED = CallError(
    "EVALUATION_REQUIRED",
    Text("This version has not passed an evaluation, so it may not act on a real system."),
    "Evaluate it first, or try the live version.",
)
NOT_REPEATED = CallError("NOT_REPEATED", "A replay runs only what just reads and needs no confirmation.")
CHANGED = CallError(
    "SKILL_UNAVAILABLE",
    "The skill was changed or withdrawn while the call waited, so the call did not run.",
    "Send the call again if the skill is still in your list.",
)


def unavailable(name: str) -> CallError:
    message = f"No skill called `{name[:64]}` is available."
    return CallError(
        "SKILL_UNAVAILABLE", message, "Use a skill from your list, or tell the user that you cannot do this."
    )


def looping(name: str) -> CallError:
    return CallError(
        "LOOP_DETECTED",
        Text(
            "`{name}` has failed {times} times in a row in this conversation, and is paused for a minute.",
            name=name,
            times=LOOP_FAILURES,
        ),
        "Stop calling it. Tell the user what went wrong, or ask them for the missing details.",
    )


def prerequisite(missing: list[str], has_conversation: bool) -> CallError:
    names = ", ".join(f"`{name}`" for name in missing)
    message = Text("{names} must succeed earlier in this conversation.", names=names)
    if not has_conversation:
        message = Text("{rule} The application sent no conversation id.", rule=message)
    return CallError("PREREQUISITE", message, f"Call {names} first, then send this call again.")


def held(confirm_by: str) -> CallError:
    who = "An operator" if confirm_by == "operator" else "The user"
    return CallError(
        "CONFIRMATION_REQUIRED",
        f"{who} must confirm this call before it runs.",
        "Say that it is waiting for confirmation. You cannot confirm it yourself; do not send it again.",
    )


def timed_out(definition: Definition, uncertain: bool) -> CallError:
    message = definition.fallback_message or f"The skill did not answer within {definition.timeout_s:g} s."
    return CallError("SKILL_TIMEOUT", message, CHECK_FIRST if uncertain else TRY_LATER)


def interrupted(definition: Definition) -> CallError:
    return INTERRUPTED_ACTION if definition.is_action else INTERRUPTED_QUERY


def after_actions(error: CallError, acted: list[str], *, uncertain: bool = False) -> CallError:
    """If a workflow has already run actions, tell the model not to send it again, which would repeat them."""
    if not acted:
        return error
    rest = f"As for the step that stopped it: {CHECK_FIRST}" if uncertain else TELL
    return replace(error, action=f"Already done: {', '.join(acted)}. Do not send this call again. {rest}")


def at_step(error: CallError, index: int, skill: str) -> CallError:
    """Turn a step's error into its workflow's, by putting the step's number and name before the message."""
    return replace(error, message=f"Step {index + 1} ({skill}): {error.message}")
