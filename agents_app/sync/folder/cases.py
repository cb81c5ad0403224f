"""Plans the test cases. A case is known by its agent and message, and goes when its line is deleted."""

from agents_app.evaluations.case_writes import DeleteCase, SaveCase
from agents_app.evaluations.cases import EXPECTATION, Checker
from agents_app.models import Managed, TestCase
from agents_app.sync.folder.kinds import AGENTS, CASE, SKILL, Values
from agents_app.sync.folder.plan import DELETED, Phase, Plan, Step
from agents_app.sync.folder.secrets import Vault
from skills_app.accounts import policy
from skills_app.core.errors import Refusal
from skills_app.core.text import Text, shortened
from skills_app.core.values.three_way import Difference, Fields, disagreements, reconcile
from skills_app.files.config_yaml.typed_settings import Fault
from skills_app.files.found import reason_of

CASE_FIELDS = Fields({})


def plan_cases(plan: Plan) -> None:
    stated = _stated(plan)
    before = [name for kind, name in plan.own if kind == CASE]
    if not (stated or before):
        return
    stored = policy.visible_to(plan.actor, TestCase.objects.all()).in_bulk([*stated, *before], field_name="digest")
    for digest, (path, case) in stated.items():
        _plan_case(plan, case, stored.get(digest))
        plan.remember(CASE, digest, expectation_of(case, plan.vault), is_new=digest not in stored, source=path)
    gone = [digest for digest in before if digest not in stated and digest in stored]
    elsewhere = Managed.objects.filter(kind=CASE, name__in=gone).exclude(folder=plan.folder)
    kept = set(elsewhere.values_list("name", flat=True))
    for digest in (digest for digest in gone if digest not in kept):
        plan.write(DeleteCase(name=digest), Phase.CASES, 1)
        plan.steps.append(Step(CASE, label_of(stored[digest]), "delete", _team(plan, stored[digest])))


def expectation_of(case: TestCase, vault: Vault) -> Values:
    """The arguments and the user may be an end user's, so the record has only their fingerprints."""
    values = {field: getattr(case, field) or None for field in EXPECTATION}
    return {field: vault.hide(value) if value and field != "skill" else value for field, value in values.items()}


def label_of(case: TestCase) -> str:
    return f'"{shortened(" ".join(case.message.split()), 60)}" of {case.agent}'


def _stated(plan: Plan) -> dict[str, tuple[str, TestCase]]:
    statement = plan.statement
    if not statement.cases:
        return {}
    checker = Checker(plan.actor)
    agents = {name: values["team"] for name, values in plan.future[AGENTS.name].items()}
    checker.expect(plan.future[SKILL], agents)
    stated: dict[str, tuple[str, TestCase]] = {}
    for path, row in statement.cases:
        try:
            case = checker.case(row.fields)
        except Refusal as refusal:
            statement.faults.append(Fault(f"{path}:{row.line}", reason_of(refusal)))
            continue
        first = stated.setdefault(case.digest, (path, case))[1]
        if expectation_of(first, plan.vault) != expectation_of(case, plan.vault):
            cause = Text("An earlier line expects something else of the same message.")
            statement.faults.append(Fault(f"{path}:{row.line}", cause))
    return stated


def _plan_case(plan: Plan, case: TestCase, stored: TestCase | None) -> None:
    record, vault, label = plan.own.get((CASE, case.digest)), plan.vault, label_of(case)
    wanted, team = expectation_of(case, vault), _team(plan, case)
    plan.teams.add(team)
    if stored is None and record and record.values == wanted and not plan.choices.force:
        plan.add_drift(CASE, label, [DELETED])
        return
    now = expectation_of(stored, vault) if stored else dict.fromkeys(wanted)
    applied = record.values if record and stored else {}
    target = reconcile(CASE_FIELDS, applied, wanted, now, force=plan.choices.force).target
    if target["skill"] != wanted["skill"] and applied != wanted:  # The folder's arguments are for the folder's skill.
        target = wanted
    changes = [Difference(path, one, other) for path, one, other in disagreements(CASE_FIELDS, now, target)]
    if changes or stored is None:
        values = {field: value for field, value in vault.reveal(target).items() if value}
        write = SaveCase(name=case.digest, fields={"agent": case.agent, "message": case.message} | values)
        plan.write(write, Phase.CASES, 0)
        summary = "" if target["skill"] else "expects no skill"
        plan.steps.append(Step(CASE, label, "update" if stored else "create", team, changes, summary))
    plan.add_drift(CASE, label, disagreements(CASE_FIELDS, wanted, target))


def _team(plan: Plan, case: TestCase) -> str:
    return plan.future[AGENTS.name][case.agent]["team"]
