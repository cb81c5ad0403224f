"""`plan` and `apply`: from a folder to one change set, and from that to a report."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from agents_app.releases import gate
from agents_app.releases.transfers import Things, Transfer
from agents_app.review.checkpoint import teams_with_review
from agents_app.review.requests import submit
from agents_app.sync.folder import config_sections
from agents_app.sync.folder.cases import plan_cases
from agents_app.sync.folder.identity import Checkout, find_folder, name_of, short_commit
from agents_app.sync.folder.kinds import CASE, KINDS, SKILL
from agents_app.sync.folder.plan import Choices, Phase, Plan
from agents_app.sync.folder.records import RecordApply
from agents_app.sync.folder.reports import Report, report_of
from agents_app.sync.folder.skills import SkillPlanner
from agents_app.sync.folder.statement import read_statement
from agents_app.sync.folder.superseding import withdraw_earlier_requests
from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.review import NeedsReview
from skills_app.changes.transaction import Stale, change
from skills_app.core.errors import Conflict, Forbidden, Refusal
from skills_app.core.text import Text
from skills_app.files.config_yaml.typed_settings import Fault, Path
from skills_app.files.found import Note, reason_of
from skills_app.files.trees import Tree

# `plan` tries its writes in a transaction that it then undoes. That holds up every other writer, even a switch-off, so
# a plan with more writes than this is not tried.
MAX_REHEARSED_WRITES = 500


class _Undo(Exception):
    pass


@dataclass(frozen=True)
class Planned:
    plan: Plan
    name: str
    marks: dict[str, str]
    commit: str
    change_set: ChangeSet | None
    """None if there is nothing to write, not even a record."""

    def report(self) -> Report:
        return {"folder": self.name, "commit": self.commit} | report_of(self.plan)


def plan_folder(actor: Actor, tree: Tree, checkout: Checkout, choices: Choices) -> Report:
    """What `apply_folder` would do. It changes nothing."""
    planned = _plan(actor, tree, checkout, choices)
    plan, change_set = planned.plan, planned.change_set
    needs_review = False
    if change_set and plan.steps:
        if plan.blockers or len(change_set.writes) > MAX_REHEARSED_WRITES:
            needs_review = not teams_with_review().isdisjoint(step.team for step in plan.steps)
        else:
            try:
                needs_review = change_set.needs_review(actor)
            # The folder is sound. It needs a token with more rights, or an evaluation.
            except (Forbidden, gate.Closed) as refusal:
                plan.blockers.append(f"{_with_place(plan, change_set, refusal)} {refusal.action}")
            except Refusal as refusal:
                _raise_located(plan, change_set, refusal)
    return planned.report() | {"blockers": plan.blockers, "needs_review": needs_review}


def apply_folder(actor: Actor, tree: Tree, checkout: Checkout, choices: Choices) -> Report:
    """Make every change or none. If they need review, the report has the id of their `change_request`."""
    planned = _plan(actor, tree, checkout, choices)
    plan, change_set, request = planned.plan, planned.change_set, None
    if plan.blockers:
        raise Conflict("\n".join(plan.blockers), Text("Nothing was changed."), code="APPLY_REFUSED")
    report = planned.report()
    if change_set:
        try:
            change_set.apply(actor)
        except NeedsReview as needed:
            request = submit(actor, needed).id
        except Stale as stale:
            raise Stale(stale.message, Text("Apply it again.")) from None
        except Forbidden as refusal:
            raise Forbidden(_with_place(plan, change_set, refusal), refusal.action, code=refusal.code) from None
        except gate.Closed:
            raise
        except Refusal as refusal:
            _raise_located(plan, change_set, refusal)
    if not choices.drafts:
        withdraw_earlier_requests(actor, planned.marks, request)
    return report | {"blockers": [], "needs_review": request is not None, "change_request": request}


def _plan(actor: Actor, tree: Tree, checkout: Checkout, choices: Choices) -> Planned:
    policy.require(actor, Verb.CHANGE, Thing.IMPORT)
    statement = read_statement(tree)
    marks = checkout.marks(statement.name) or {"place": f":{tree.name}"}
    folder = find_folder(actor, marks)
    name = name_of((folder.marks if folder else {}) | marks)
    own = {(row.kind, row.name): row for row in folder.managed.defer("content")} if folder else {}
    note = " ".join(filter(None, [name[:1000], short_commit(checkout.commit)]))
    plan = Plan(actor, statement, choices, folder, note, own, warnings=list(statement.reading.warnings))
    for kind in KINDS:
        config_sections.plan_section(plan, kind)
    statement.faults.raise_any()  # Stop here, since these faults would cause more in the skills.
    SkillPlanner(plan).run()
    statement.faults.raise_any()
    plan_cases(plan)
    statement.faults.raise_any()
    for team, names in plan.moves.items():
        plan.write(Transfer(name=team, things=Things.parse(dict(names))), Phase.MOVES)
    if plan.taken_over:
        listed = ", ".join(plan.taken_over[:5]) + (", …" if plan.taken_over[5:] else "")
        warning = f"Another folder was applied to these before: {listed}."
        if not statement.name:
            warning += " If it is the same folder in another place, give it a name with `folder:` in config.yaml."
        plan.warnings.append(Note(name, warning))
    record = _record(plan, marks, checkout.commit)
    change_set = ChangeSet(writes=[*plan.writes, record], expected=dict(plan.expected)) if record else None
    return Planned(plan, name, marks, checkout.commit, change_set)


def _record(plan: Plan, marks: dict[str, str], commit: str) -> RecordApply | None:
    """None if the store already knows all that the folder says. A new commit alone is not worth a write."""
    folder, config = plan.folder, plan.statement.config
    saved = [record for record in plan.records.values() if record]
    is_whole = not plan.choices.drafts
    forgotten = [list(key) for key in plan.own if key not in plan.records and (is_whole or key[0] == CASE)]
    is_known = folder and marks.get("name") == folder.marks.get("name") and _config_of(plan) == config.text
    if not (plan.steps or saved or forgotten) and (is_known or not folder or not is_whole):
        return None
    changed: dict[str, list[str]] = {}
    for step in plan.steps:  # A test case's label has an end user's words, which stay out of the audit log.
        label = step.name if step.kind == SKILL else step.kind if step.kind == CASE else f"{step.kind} {step.name}"
        changed.setdefault(step.team, []).append(label)
    return RecordApply(
        marks=marks,
        revision=folder.revision if folder else 0,
        commit=commit,
        teams=sorted(plan.teams or [config_sections.usual_team(plan)]),
        config_path=config.name,
        config=config.text,
        saved=saved,
        forgotten=forgotten,
        changed=changed,
    )


def _config_of(plan: Plan) -> str | None:
    with suppress(encryption.WrongKey):
        return encryption.unseal(plan.folder.sealed_config) if plan.folder else None
    return None


def _place_of(plan: Plan, change_set: ChangeSet, refusal: Refusal) -> Path | str | None:
    """The place in the folder that caused a refusal.

    The refusal does not say which write it came from. To find out, each thing's writes are tried apart, and then
    undone.
    """
    with suppress(_Undo), change(plan.actor) as edit:
        by_key = change_set.apply_where_possible(edit)
        raise _Undo
    key = next((key for key, other in by_key.items() if other.message == refusal.message), "")
    return plan.places.get(key)


def _with_place(plan: Plan, change_set: ChangeSet, refusal: Refusal) -> str:
    place = _place_of(plan, change_set, refusal)
    if isinstance(place, tuple):
        place = f"{plan.statement.config.place(place)}: {'.'.join(place)}"
    return f"{place}: {refusal.message}" if place else refusal.message


def _raise_located(plan: Plan, change_set: ChangeSet, refusal: Refusal) -> NoReturn:
    if isinstance(place := _place_of(plan, change_set, refusal), tuple):
        with plan.statement.config.blaming(place):
            raise refusal
    elif place:
        plan.statement.faults.append(Fault(place, reason_of(refusal)))
    plan.statement.faults.raise_any()
    raise refusal
