"""Test cases: typed, imported, or made from a logged call. An agent has one case for each message."""

import hashlib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from pydantic import Field

from agents_app.call_log.selectors import get_call
from agents_app.evaluations.selectors import get_case
from agents_app.models import Agent
from agents_app.models.evaluations import TestCase
from skills_app.accounts.actor import Actor
from skills_app.accounts.ownership import team_of
from skills_app.accounts.policy import Thing, Verb, require, shared_with, teams_where, visible_to
from skills_app.changes.transaction import Change, Scope, change
from skills_app.core.calls.vocabulary import Status
from skills_app.core.errors import Conflict, Invalid
from skills_app.core.evaluations.case_files import check_size, line_fault, read_cases, read_sheets
from skills_app.core.masking.masker import MASK
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.names import TEAM_PREFIX, spelled_out
from skills_app.core.values.typed_input import Strict
from skills_app.files.workbooks.sheets import is_workbook, sheets_of
from skills_app.models import Skill

MAX_ARGUMENT_CHARS = 20_000
EXPECTATION = ("skill", "arguments", "user")


class CaseFields(Strict):
    message: str = Field(min_length=1, max_length=20_000)
    skill: str | None = Field(None, description="The skill that should be called; null for none.")
    agent: str = Field("", description="By default, the first agent that may call the skill.")
    arguments: dict[str, Any] | None = Field(None, description="Those that matter; the model may send more.")
    user: str = Field("", max_length=256)


class TypedMessage(Strict):
    message: str = Field("", description="What the user said. Needed if the call was logged without `message`.")


@dataclass(frozen=True)
class Imported:
    created: int
    updated: int
    unchanged: int


class _NameFinder:
    """Finds a stored name even if it was written in another case, in full-width letters or with a full stop."""

    def __init__(self, names: list[str]) -> None:
        self._exact = set(names)
        self._folded: dict[str, str | None] = {}
        for name in names:
            self._folded[self._fold(name)] = None if self._fold(name) in self._folded else name

    @staticmethod
    def _fold(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold().strip(" .。")

    def find(self, written: str) -> str | None:
        return written if written in self._exact else self._folded.get(self._fold(written))


class Checker:
    """Turns fields into an unsaved case. One instance reads the names once, so it serves a whole file."""

    def __init__(self, actor: Actor, author: str = "") -> None:
        self._author = author or actor.name
        in_use = Skill.objects.filter(archived=False)
        self._allowlists = {
            name: [spelled_out(entry, team) for entry in allowlist + by_group]
            for skills in (visible_to(actor, in_use), shared_with(actor, in_use))
            for name, team, allowlist, by_group in skills.values_list("name", "team", "allowlist", "group_agents")
        }
        own = Agent.objects.filter(team__in=teams_where(actor, Verb.CHANGE, Thing.TEST_CASE)).order_by("id")
        self.teams = dict(own.values_list("name", "team"))
        """The team of each agent that the actor may write cases for."""
        self._skills, self._agents = _NameFinder(list(self._allowlists)), _NameFinder(list(self.teams))

    def expect(self, skills: Mapping[str, Mapping[str, Any]], agents: Mapping[str, str]) -> None:
        """Accept skills and agents that are not stored yet. Give each skill's settings, and each agent's team."""
        for name, settings in skills.items():
            if not settings["archived"]:
                self._allowlists[name] = [spelled_out(entry, settings["team"]) for entry in settings["allowlist"]]
        self.teams |= agents
        self._skills, self._agents = _NameFinder(list(self._allowlists)), _NameFinder(list(self.teams))

    def case(self, data: Mapping[str, Any]) -> TestCase:
        fields = CaseFields.parse(data)
        # Both are compared with stored cases in Python, so they must be spelled as they will be stored.
        message, user = jsontext.storable(fields.message.strip()), jsontext.storable(fields.user)
        skill = self._skills.find(fields.skill) if fields.skill else ""
        if not message:
            raise Invalid.about("message", Text("This field cannot be empty."))
        if skill is None:
            raise Invalid.about("skill", Text("No skill is called {name}.", name=fields.skill))
        if fields.arguments and not skill:
            raise Invalid.about("arguments", Text("A case that expects no skill cannot expect arguments."))
        if jsontext.too_deep(fields.arguments) or len(jsontext.dumps(fields.arguments)) > MAX_ARGUMENT_CHARS:
            raise Invalid.about("arguments", Text("At most {max_length} characters.", max_length=MAX_ARGUMENT_CHARS))
        agent = self._agent(fields.agent, skill)
        return TestCase(
            agent=agent,
            message=message,
            skill=skill,
            arguments=fields.arguments or None,
            user=user,
            digest=hashlib.sha256(f"{agent}\n{message}".encode()).hexdigest(),
            author=self._author,
        )

    def _agent(self, written: str, skill: str) -> str:
        if written:
            if agent := self._agents.find(written):
                return agent
            raise Invalid.about("agent", Text("No agent is called {name}.", name=written))
        allowed = self._allowlists.get(skill, [])
        named = [entry for entry in allowed if entry in self.teams]
        if admitted := named or [agent for agent, team in self.teams.items() if TEAM_PREFIX + team in allowed]:
            return admitted[0]
        if len(self.teams) == 1:
            return next(iter(self.teams))
        raise Invalid.about("agent", Text("Say which agent this case is for."))


def describe_case(case: TestCase) -> dict[str, Any]:
    stored = {field: getattr(case, field) for field in ("id", "call_id", "author", "created_at")}
    return _fields(case) | stored


def _fields(case: TestCase) -> dict[str, Any]:
    return {field: getattr(case, field) for field in CaseFields.model_fields} | {"skill": case.skill or None}


def create_case(actor: Actor, data: Mapping[str, Any], call_id: UUID | None = None) -> TestCase:
    require(actor, Verb.CHANGE, Thing.TEST_CASE)
    with change(actor, Scope.SKILLS) as edit:
        case = Checker(actor).case(data)
        case.call_id = call_id
        _save(edit, case, "case.create")
    return case


def update_case(actor: Actor, case_id: int, changes: Mapping[str, Any]) -> TestCase:
    with change(actor, Scope.SKILLS) as edit:
        old = get_case(actor, case_id)
        require(actor, Verb.CHANGE, old)
        case = Checker(actor, old.author).case(_fields(old) | dict(changes))
        case.id, case.call_id, case.created_at = old.id, old.call_id, old.created_at
        _save(edit, case, "case.update")
    return case


def delete_case(actor: Actor, case_id: int) -> None:
    with change(actor, Scope.SKILLS) as edit:
        case = get_case(actor, case_id)
        require(actor, Verb.CHANGE, case)
        remove_case(edit, case)


def remove_case(edit: Change, case: TestCase) -> None:
    edit.record("case.delete", skill=case.skill, target=f"#{case.id}", team=team_of(case))
    case.delete()


def _save(edit: Change, case: TestCase, action: str) -> None:
    if TestCase.objects.filter(digest=case.digest).exclude(id=case.id).exists():
        raise Conflict.about("message", Text("{agent} already has a test case with this message.", agent=case.agent))
    case.save()
    # The message is an end user's, so it stays out of the audit log, which viewers read.
    edit.record(action, skill=case.skill, target=f"#{case.id}", team=team_of(case))


def case_from_call(actor: Actor, call_id: UUID, message: str = "") -> TestCase:
    """A case that expects the call's skill, and its arguments if it succeeded, except for masked and bound ones.

    `message` takes the place of the logged one, which an MCP call never has.
    """
    call = get_call(actor, call_id)
    require(actor, Verb.READ_PAYLOADS, call)
    message = message.strip() or call.message
    if not message:
        raise Invalid(
            Text("This call was logged without the user's message."),
            Text("Send what the user said as “message”."),
        )
    skill = Skill.objects.filter(name=call.skill).first()
    version = skill.versions.filter(number=call.version or 0).first() if skill else None
    sent = jsontext.loads(call.arguments) if call.arguments and call.status == Status.OK else {}
    arguments = {
        name: value
        for name, value in sent.items()
        if version and name not in version.definition.bind and MASK not in jsontext.dumps(value)
    }
    fields = {"message": message, "skill": call.skill, "agent": call.agent, "user": call.user}
    return create_case(actor, fields | {"arguments": arguments}, call.id)


def import_cases(actor: Actor, content: bytes, *, agent: str = "", encoding: str = "") -> Imported:
    """Import the whole file or nothing. `agent` is for rows that name none. A case with a known message is updated."""
    require(actor, Verb.CHANGE, Thing.TEST_CASE)
    checker = Checker(actor)
    cases = _read(checker, content, agent, encoding)
    with change(actor, Scope.SKILLS) as edit:
        return store_cases(edit, checker, list(cases.values()))


def store_cases(edit: Change, checker: Checker, cases: list[TestCase]) -> Imported:
    stored = TestCase.objects.in_bulk([case.digest for case in cases], field_name="digest")
    changed = [case for case in cases if not _expects_the_same(case, stored.get(case.digest))]
    TestCase.objects.bulk_create(
        changed, batch_size=500, update_conflicts=True, unique_fields=["digest"], update_fields=EXPECTATION
    )
    created = len(cases) - len(stored)
    imported = Imported(created, len(changed) - created, len(cases) - len(changed))
    for team in sorted({checker.teams[case.agent] for case in cases}):
        is_new = [case.digest not in stored for case in changed if checker.teams[case.agent] == team]
        edit.record("case.import", team=team, after={"created": is_new.count(True), "updated": is_new.count(False)})
    return imported


def _read(checker: Checker, content: bytes, agent: str, encoding: str) -> dict[str, TestCase]:
    cases: dict[str, TestCase] = {}
    check_size(content)
    for row in read_sheets(sheets_of(content)) if is_workbook(content) else read_cases(content, encoding):
        try:
            case = checker.case({"agent": agent} | row.fields)
        except Invalid as refusal:
            field, (cause, *_) = next(iter(refusal.fields.items()))
            raise line_fault(row.line, Text("{field}: {cause}", field=field, cause=cause), row.sheet) from None
        if not _expects_the_same(case, cases.setdefault(case.digest, case)):
            raise line_fault(row.line, Text("An earlier line expects something else of the same message."), row.sheet)
    return cases


def _expects_the_same(case: TestCase, other: TestCase | None) -> bool:
    return other is not None and all(getattr(case, field) == getattr(other, field) for field in EXPECTATION)
