"""Reading test cases and evaluations as an actor. Everyone may count cases, but not everyone may read them."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet

from agents_app.evaluations.lookup import cases_of_team
from agents_app.models import Agent
from agents_app.models.evaluations import Evaluation, TestCase, Trial
from agents_app.releases import gate
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, may, require, visible_to
from skills_app.connections.selectors import find_connections
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.core.values.names import TEAM_PREFIX, spelled_out
from skills_app.models import Skill

MAX_SUGGESTED_SKILLS = 1000


@dataclass(frozen=True)
class Progress:
    done: int
    total: int


def get_case(actor: Actor, case_id: int) -> TestCase:
    case = find_cases(actor).filter(id=case_id).first()
    if case is None:
        raise NotFound(Text("There is no such test case."))
    return case


def find_cases(actor: Actor, *, skill: str = "", agent: str = "", words: str = "") -> QuerySet[TestCase]:
    """Newest first. `words` may be part of the message or of the skill's name, or an agent's whole name."""
    cases = visible_to(actor, TestCase.objects.order_by("-id"))
    if skill:
        cases = cases.filter(skill=skill)
    if agent:
        cases = cases.filter(agent=agent)
    if words:
        cases = cases.filter(Q(message__icontains=words) | Q(skill__icontains=words) | Q(agent=words))
    return cases


def cases_expecting(actor: Actor, skill: Skill) -> QuerySet[TestCase]:
    """The cases that expect this skill. Everyone may open its page, so someone who may not read them gets none."""
    require(actor, Verb.READ, skill)
    readable = may(actor, Verb.READ, Thing.TEST_CASE, skill.team_id)
    return (
        cases_of_team(skill.team_id).filter(skill=skill.name).order_by("-id") if readable else TestCase.objects.none()
    )


def cases_to_evaluate(actor: Actor, skill: Skill) -> QuerySet[TestCase]:
    """The skill's own cases, and all other cases of the agents that have it, since it could steal those."""
    return visible_to(actor, _cases_to_evaluate(skill)).order_by("id")


def case_counts(actor: Actor, skill: Skill) -> dict[str, int]:
    """How many cases an evaluation would run: the skill's `own`, and the `others` that it could steal."""
    require(actor, Verb.READ, skill)
    own = Q(skill=skill.name)
    return _cases_to_evaluate(skill).aggregate(own=Count("id", filter=own), others=Count("id", filter=~own))


def suggested_skills(actor: Actor) -> list[str]:
    """Names to suggest while a test case is typed, the most recently changed first."""
    skills = visible_to(actor, Skill.objects.filter(archived=False)).order_by("-updated_at")
    return list(skills.values_list("name", flat=True)[:MAX_SUGGESTED_SKILLS])


def get_evaluation(actor: Actor, evaluation_id: int) -> Evaluation:
    evaluation = find_evaluations(actor).filter(id=evaluation_id).first()
    if evaluation is None:
        raise NotFound(Text("There is no such evaluation."))
    return evaluation


def find_evaluations(actor: Actor, skill: str = "") -> QuerySet[Evaluation]:
    """Newest first."""
    evaluations = visible_to(actor, Evaluation.objects.select_related("skill", "version", "baseline")).order_by("-id")
    return evaluations.filter(skill__name=skill) if skill else evaluations


def progress(actor: Actor, evaluation: Evaluation) -> Progress:
    trials = visible_to(actor, evaluation.trials.all())
    return Progress(**trials.aggregate(done=Count("id", filter=~Q(outcome="")), total=Count("id")))


def outcome_counts(actor: Actor, evaluation: Evaluation) -> dict[str, int]:
    return dict(visible_to(actor, evaluation.trials.all()).values_list("outcome").annotate(Count("id")))


def find_trials(actor: Actor, evaluation: Evaluation, outcomes: Collection[str] = ()) -> QuerySet[Trial]:
    """The trials with these outcomes, or all of them. Someone who may not read their messages gets none.

    They are in reverse alphabetical order of outcome, which puts stolen cases before lost and gained ones.
    """
    trials = visible_to(actor, evaluation.trials.order_by("-outcome", "id"))
    if not may(actor, Verb.READ_PAYLOADS, evaluation):
        return trials.none()
    return trials.filter(outcome__in=outcomes) if outcomes else trials


def needs_model(actor: Actor, evaluation: Evaluation) -> bool:
    """Whether the version passed on routing alone, and the gate stays closed until it passes with a model."""
    require(actor, Verb.READ, evaluation)
    passed = evaluation.verdict == "passed"
    return passed and gate.is_closed(evaluation.skill, evaluation.version) and not gate.is_sufficient(evaluation)


def default_model(actor: Actor, skill: Skill) -> tuple[str, str]:
    """The connection and model last used for this skill, or else one of its agents', or else the last used at all."""
    connections = list(find_connections(actor, "openai").filter(team=skill.team_id).values_list("name", flat=True))
    used = find_evaluations(actor).filter(connection__in=connections).values_list("connection", "model")
    agents = visible_to(actor, Agent.objects.filter(name__in=_cases_to_evaluate(skill).values("agent"))).order_by("id")
    chats = ((agent.settings.connection, agent.settings.model) for agent in agents)
    usable = (chat for chat in chats if chat[0] in connections and chat[1])
    improved = skill.improvements.filter(connection__in=connections).order_by("-id").values_list("connection", "model")
    return used.filter(skill=skill).first() or improved.first() or next(usable, None) or used.first() or ("", "")


def _cases_to_evaluate(skill: Skill) -> QuerySet[TestCase]:
    cases = cases_of_team(skill.team_id)
    if TEAM_PREFIX + skill.team_id in (spelled_out(entry, skill.team_id) for entry in skill.allowlist):
        return cases
    agents_with_cases = cases.filter(skill=skill.name).values("agent")
    return cases.filter(Q(agent__in=skill.open_to) | Q(agent__in=agents_with_cases))
