"""Reads everything that a folder states. It needs no store."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agents_app.sync.folder.entries import SkillEntry
from agents_app.sync.folder.kinds import CONNECTIONS, GROUPS, KINDS, Kind, Values
from agents_app.sync.folder.secrets import is_secret_place
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.errors import Invalid, Refusal
from skills_app.core.evaluations.case_files import Row, check_size, read_cases
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.names import TEAM_PREFIX, require_valid_name
from skills_app.core.values.typed_input import Strict
from skills_app.core.values.user_files import text_of, unfenced
from skills_app.files.config_yaml.for_imports import agents_in
from skills_app.files.config_yaml.typed_settings import Fault, Faults, Path, SettingsFile
from skills_app.files.found import Reading
from skills_app.files.reader import home_of, is_beside_skills, read_skills
from skills_app.files.trees import CASE_FILES, Tree
from skills_app.skills.group_settings import GroupSummary

_KEYS = ("folder", "team", *(kind.section for kind in KINDS), "skills")


class Entry(NamedTuple):
    name: str
    path: Path
    stated: Values
    """Only the keys that it has, with their values as they would be stored."""


@dataclass
class Statement:
    tree: Tree
    reading: Reading
    config: SettingsFile
    faults: Faults
    name: str = ""
    team: str = ""
    """The team of everything whose entry names no team."""
    entries: dict[Kind, list[Entry]] = field(default_factory=dict)
    skills: dict[str, Entry] = field(default_factory=dict)
    cases: list[tuple[str, Row]] = field(default_factory=list)
    """Each with the path of its file."""


def read_statement(tree: Tree) -> Statement:
    """Raises with every fault that shows without a store."""
    if tree.single_file or tree.partial:
        raise Invalid(Text("Give the whole folder: the one that holds skills/ and config.yaml."))
    reading, configs = read_skills(tree)
    faults = Faults(Fault(*note) for note in reading.skipped)
    ours = [path for path in configs if is_beside_skills(path, reading) or not home_of(path)]
    if not (ours or reading.found or faults):
        raise Invalid(Text("The folder has no skills and no config.yaml."))
    faults += [Fault(path, Text("A folder has one config, and that is {path}.", path=ours[0])) for path in ours[1:]]
    path = ours[0] if ours else "config.yaml"
    text = unfenced(text_of(tree.files.get(path, b""), tree.encoding))
    statement = Statement(tree, reading, SettingsFile(path, text, tree.variables, faults), faults)
    _read_config(statement)
    _read_cases(statement)
    faults.raise_any()
    return statement


def _read_config(statement: Statement) -> None:
    config = statement.config
    # Keys such as `x-defaults` are there to hold YAML anchors.
    written = {key: value for key, value in config.mapping((), config.document).items() if not key.startswith("x-")}
    top = config.mapping((), written, _KEYS)
    for key, attribute in (("folder", "name"), ("team", "team")):
        if isinstance(text := config.typed((key,), top.get(key) or "", str), str):
            setattr(statement, attribute, storable(text.strip()))
        else:
            config.fault((key,), Text("Expected text."))
    for kind in KINDS:
        statement.entries[kind] = []
        for name, value in config.mapping((kind.section,), top.get(kind.section)).items():
            with config.blaming((kind.section, name)):
                statement.entries[kind].append(_entry(config, kind, name, value))
    for name, value in config.mapping(("skills",), top.get("skills")).items():
        with config.blaming(("skills", name)):
            statement.skills[name] = _skill_entry(config, name, value)
    _refuse_shown_secrets(statement)


def _typed(config: SettingsFile, path: Path, value: Any, model: type[Strict]) -> Values:
    """A key with nothing after it counts as left out, unless null is one of its values."""
    typed = config.typed(path, config.mapping(path, value), model)
    return {key: each for key, each in typed.items() if each is not None or model.model_fields[key].default is None}


def _entry(config: SettingsFile, kind: Kind, key: str, value: Any) -> Entry:
    path = (kind.section, key)
    settings = _typed(config, path, value, kind.entry)
    name, team = settings.pop("name", key), settings.pop("team", "")
    if kind is GROUPS:
        name = storable(GroupSummary.parse({"name": name}).name.strip())
    else:
        require_valid_name(name, "body")
    values = kind.checked(name, settings)
    return Entry(name, path, {field: values[field] for field in settings} | ({"team": str(team)} if team else {}))


def _skill_entry(config: SettingsFile, name: str, value: Any) -> Entry:
    path = ("skills", name)
    settings = _typed(config, path, value, SkillEntry)
    if "allowlist" in settings:
        settings["allowlist"] = agents_in(settings["allowlist"])
        for entry in set(settings["allowlist"]) - {"*"}:
            require_valid_name(entry.removeprefix(TEAM_PREFIX), "allowlist")
    values = SkillEntry.parse(settings).model_dump()
    if (rollout := values["rollout"]) and rollout["ramp"] and not rollout["guard"]:
        raise Invalid.about("rollout.guard", Text("An automatic ramp needs the guard."))
    return Entry(name, path, {field: values[field] for field in settings if field != "team" or values[field]})


def _refuse_shown_secrets(statement: Statement) -> None:
    """Refuse a secret's variable in any field that is not secret, since a plan would print it there."""
    config, values = statement.config, statement.tree.variables
    secrets: set[str] = set()
    for entry in statement.entries[CONNECTIONS]:
        settings = {field: value for field, value in entry.stated.items() if field != "team"}
        connection = UnsealedConnection.parse(settings | {"name": entry.name})
        secrets.update(connection.secrets, connection.short_secrets)
    hidden = set(filter(is_secret_place, config.uses))
    secret_names = {name for path in hidden for name in config.uses[path] if values.get(name, "").strip() in secrets}
    for path in config.uses.keys() - hidden:
        for name in secret_names.intersection(config.uses[path]):
            config.fault(path, Text("{name} holds a secret, which would show here. Use another variable.", name=name))


def _read_cases(statement: Statement) -> None:
    tree = statement.tree
    for path in (home_of(statement.config.name) + name for name in CASE_FILES):
        if (content := tree.files.get(path, b"")).strip():
            try:
                check_size(content)
                statement.cases += [(path, row) for row in read_cases(content, tree.encoding)]
            except Refusal as refusal:
                statement.faults.append(Fault(path, refusal.message))
