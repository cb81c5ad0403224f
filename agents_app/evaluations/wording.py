"""An evaluation's result in words."""

from agents_app.models.evaluations import Evaluation
from skills_app.core.evaluations import scoring
from skills_app.core.text import Text


def reason(evaluation: Evaluation) -> str:
    return scoring.judge(evaluation.summary)[1] if evaluation.summary else ""


def scope(evaluation: Evaluation) -> str:
    """What was evaluated: a model's answers, or routing alone."""
    if evaluation.connection:
        return Text(
            "Answers by {model} through {connection}.", model=evaluation.model, connection=evaluation.connection
        )
    return Text(
        "Routing alone was evaluated, with no model: a case is right when its skill ranks first. "
        "Arguments, and cases that expect no skill, were not checked."
    )


def chance(evaluation: Evaluation) -> str:
    """Whether the difference between the versions could be chance. Empty if no case changed."""
    summary = evaluation.summary
    if not summary or not summary["gained"] + summary["lost"]:
        return ""
    p_value = f"p = {summary['p_value']:.3f}" if summary["p_value"] >= 0.001 else "p < 0.001"
    if summary["beyond_chance"]:
        return Text("The difference exceeds chance (paired test, {p_value}).", p_value=p_value)
    return Text("The difference could be chance (paired test, {p_value}).", p_value=p_value)
