"""The store as a folder that `apply` reads. Secrets and URLs become variables, so that the folder suits any store."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from django.db.models import Q

from agents_app.evaluations.cases import CaseFields
from agents_app.models import Rollout, TestCase
from agents_app.releases.ramp import Ramp
from agents_app.releases.rollouts import rollout_of
from agents_app.sync.folder.entries import RolloutEntry, defaults_of
from agents_app.sync.folder.kinds import (
    AGENTS,
    CONNECTIONS,
    GROUPS,
    KINDS,
    ROLLOUT_FIELDS,
    SKILL_FIELDS,
    TEAMS,
    Kind,
    Values,
    settings_of,
)
from agents_app.sync.folder.secrets import is_secret
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.connections import commands
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.names import DEFAULT_TEAM
from skills_app.files.config_yaml import variables
from skills_app.files.found import Files
from skills_app.files.skill_folders.writing import Exported, export_files
from skills_app.files.trees import CASE_FILES
from skills_app.models import BundleFile, Skill, Version
from skills_app.skills.selectors import visible_skills

_DIFFER_BY_STORE = ("url", "ca_certificate", "token_url", "authorization_url", "client_id", "audience", "resource")
"""These fields of a connection are not secret, but they become variables too.

Copied as they are, they would point a production store at staging's systems.
"""


def export_store(actor: Actor, team: str = "") -> Files:
    """Everything of this team, or of every team whose editor the actor is."""
    policy.require(actor, Verb.READ, Thing.IMPORT)
    teams = policy.teams_where(actor, Verb.READ, Thing.IMPORT)
    if team and team not in teams:
        raise NotFound.about("team", Text("No team is called {name}.", name=team))
    teams = [team] if team else teams
    served = Q(live__isnull=False) | Q(rollout__isnull=False)
    rows = visible_skills(actor).filter(served, team__in=teams, archived=False)
    skills = list(rows.select_related("shown", "rollout__version").order_by("name"))
    sections = {kind.section: _section(actor, kind, teams) for kind in KINDS}
    files = export_files(_exported(skills), sections)
    expected = ["", *visible_skills(actor).filter(served, archived=False).values_list("name", flat=True)]
    cases = policy.visible_to(actor, TestCase.objects.filter(agent__in=sections[AGENTS.section], skill__in=expected))
    return files | ({CASE_FILES[0]: lines} if (lines := case_lines(cases.order_by("id"))) else {})


def rollout_entry(rollout: Rollout) -> Values:
    settings = {name: getattr(rollout, name) for name in RolloutEntry.model_fields}
    if rollout.ramp:
        settings["ramp"] = {"steps": rollout.ramp["steps"]} | _without_defaults(rollout.ramp, defaults_of(Ramp))
    return _without_defaults(settings, ROLLOUT_FIELDS.defaults)


def case_lines(cases: Iterable[TestCase]) -> bytes:
    def line(case: TestCase) -> bytes:
        fields = {name: value for name in CaseFields.model_fields if (value := getattr(case, name))}
        return jsontext.encode({"message": case.message, "skill": None} | fields) + b"\n"

    return b"".join(map(line, cases))


def _exported(skills: list[Skill]) -> list[Exported]:
    candidates = {skill.name: rollout for skill in skills if (rollout := rollout_of(skill))}
    versions = [*(skill.current for skill in skills), *(rollout.version for rollout in candidates.values())]
    bundles: dict[str | None, Files] = defaultdict(dict)
    for file in BundleFile.objects.filter(bundle__in={version.bundle_id for version in versions}).order_by("path"):
        bundles[file.bundle_id][file.path] = file.read()

    def exported(skill: Skill, version: Version, *more: Any) -> Exported:
        files = bundles[version.bundle_id]
        return Exported(version.definition, files, version.label, skill.enabled, skill.allowlist, *more)

    found = []
    for skill in skills:
        settings = _without_defaults(settings_of(skill), SKILL_FIELDS.defaults)
        if rollout := candidates.get(skill.name):
            settings["rollout"] = variables.escaped(rollout_entry(rollout))
            live = exported(skill, skill.current) if skill.live_id else None
            found.append(exported(skill, rollout.version, settings, live))
        else:
            found.append(exported(skill, skill.current, settings))
    return found


def _section(actor: Actor, kind: Kind, teams: Collection[str]) -> dict[str, Values]:
    stored = {name: values for name, values in kind.stored(actor).items() if kind.team_of(name, values) in teams}
    entries = {name: _without_defaults(values, kind.fields.defaults) for name, values in stored.items()}
    if kind is CONNECTIONS:
        taken: set[str] = set()
        is_admin = policy.may_everywhere(actor, Verb.CHANGE, Thing.CONNECTION)
        return {name: _with_variables(name, entry, taken, is_admin) for name, entry in entries.items()}
    if kind is GROUPS:
        entries = _by_group_name(entries)
    if kind is TEAMS and not entries.get(DEFAULT_TEAM):
        entries.pop(DEFAULT_TEAM, None)
    return variables.escaped(entries)


def _by_group_name(entries: Mapping[str, Values]) -> dict[str, Values]:
    """If two teams have a group of one name, each entry's key says which, and `name` holds the name."""
    uses = Counter(key.partition("/")[2] for key in entries)
    named = {}
    for key, entry in entries.items():
        team, _, name = key.partition("/")
        entry = entry | ({} if team == DEFAULT_TEAM else {"team": team})
        named[name if uses[name] == 1 else key] = entry if uses[name] == 1 else {"name": name} | entry
    return named


def _with_variables(name: str, entry: Values, taken: set[str], shows_arguments: bool) -> Values:
    """Only someone who may change a connection sees its command's arguments, since any of them may be a secret."""
    env = entry.get("env", {})
    credentials = {*commands.credentials_in(entry.get("args", ()), env), *commands.possible_secrets(env)} - {""}

    def is_variable(path: tuple[str, ...], value: Any) -> bool:
        if path[0] == "args":
            return not shows_arguments or "://" in value or any(secret in value for secret in credentials)
        return is_secret(path) or path[-1] in _DIFFER_BY_STORE

    def written(value: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, dict):
            kept = {key: each for key, each in value.items() if each != "" or is_secret((*path, key))}
            return {key: written(each, (*path, key)) for key, each in kept.items()}
        if isinstance(value, list):
            return [written(each, (*path, str(index))) for index, each in enumerate(value)]
        if value == "" or not is_variable(path, value):
            return variables.escaped(value)
        variable = variables.name_for((name, *path), taken)
        taken.add(variable)
        return f"${{{variable}}}"

    return written(entry, ())


def _without_defaults(values: Values, defaults: Mapping[str, Any]) -> Values:
    usual = {"team": DEFAULT_TEAM, **defaults}
    return {name: value for name, value in values.items() if name not in usual or value != usual[name]}
