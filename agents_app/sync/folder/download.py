"""The files to commit so that a folder agrees with the store. Comments and variables in config.yaml are kept."""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.util import load_yaml_guess_indent

from agents_app.models import Folder, Managed, TestCase
from agents_app.releases.rollouts import rollout_of
from agents_app.sync.exporting import case_lines, rollout_entry
from agents_app.sync.folder import releases
from agents_app.sync.folder.kinds import CASE, CONNECTIONS, GROUPS, KINDS, SKILL, SKILL_FIELDS, Kind, settings_of
from agents_app.sync.folder.plan import DELETED, Drift
from agents_app.sync.folder.secrets import Vault, is_secret
from agents_app.sync.folder.selectors import drifted
from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.core.values.user_files import Executable
from skills_app.files.config_yaml import variables
from skills_app.files.found import Files
from skills_app.files.naming import slug
from skills_app.files.reader import home_of
from skills_app.files.skill_folders.writing import definition_files
from skills_app.files.trees import CASE_FILES
from skills_app.models import Bundle, Skill, Version
from skills_app.skills.selectors import get_skill

TO_DO = "TO-DO.txt"


def changed_files(actor: Actor, folder: Folder) -> Files:
    """Paths start from the folder. What no file can say, such as that one should be deleted, is listed in `TO_DO`."""
    return _Download(actor, folder).files()


class _Download:
    def __init__(self, actor: Actor, folder: Folder) -> None:
        self._actor, self._folder = actor, folder
        self._drifted = drifted(actor, folder, Vault())
        self._home = home_of(folder.config_path)
        self._files: Files = {}
        self._to_do: list[str] = []
        self._yaml = YAML()
        self._yaml.preserve_quotes, self._yaml.allow_duplicate_keys, self._yaml.width = True, True, 4096
        config, indent, offset = load_yaml_guess_indent(encryption.unseal(folder.sealed_config), yaml=self._yaml)
        self._yaml.indent(sequence=indent or 2, offset=offset or 0)
        self._config = config or {}

    def files(self) -> Files:
        before = self._dumped()
        for record, drift in self._drifted:
            if record.kind == SKILL:
                self._skill(record, drift, get_skill(self._actor, record.name))
            elif record.kind != CASE:
                self._update_entry(next(kind for kind in KINDS if kind.name == record.kind), drift)
        if any(record.kind == CASE for record, _ in self._drifted):
            self._cases()
        if self._dumped() != before:
            self._replace_written_secrets()
            self._files[self._folder.config_path] = self._dumped()
        return self._files | ({TO_DO: "".join(f"- {line}\n" for line in self._to_do).encode()} if self._to_do else {})

    def _update_entry(self, kind: Kind, drift: Drift) -> None:
        section = self._config.get(kind.section) or {}
        key = self._group_key(drift.name) if kind is GROUPS else drift.name
        if drift.fields == [DELETED]:
            section.pop(key, None)
            return
        stored = kind.stored(self._actor)[drift.name]
        for path, _, _ in drift.fields:
            if kind is CONNECTIONS and is_secret(path):
                self._to_do.append(f"The secret {kind.section}.{key}.{'.'.join(path)} was changed here. Do the same.")
            else:
                path = path if kind is CONNECTIONS else path[:1]
                self._set((kind.section, key, *path), stored[path[0]][path[1]] if path[1:] else stored[path[0]])

    def _skill(self, record: Managed, drift: Drift, skill: Skill) -> None:
        home = record.source.removesuffix("SKILL.md")
        keys = (skill.name, skill.current.title, home.rstrip("/").rpartition("/")[2])
        entries = self._config.get("skills") or {}
        key = next((key for key in keys if key in entries), skill.name)
        fields = {path[0] for path, _, _ in drift.fields}
        if "archived" in fields:
            if skill.archived:
                entries.pop(key, None)
            what = "Delete it from" if skill.archived else "It was restored. To keep it, put it back in"
            self._to_do.append(f"{skill.name} was archived. {what} {home}")
            return
        settings = settings_of(skill)
        for field in sorted(fields & settings.keys()):
            self._set(("skills", key, field), settings[field])
        release, rollout = releases.Release.of(record), rollout_of(skill)
        if release is None or not fields - {"team", *SKILL_FIELDS.defaults}:
            return
        for path in (path for path, _, _ in drift.fields if path[0] == "rollout"):
            if rollout is None:
                (entries.get(key) or {}).pop("rollout", None)
            elif path[1:]:
                self._set(("skills", key, *path[:2]), getattr(rollout, path[1]))
            else:
                self._set(("skills", key, "rollout"), rollout_entry(rollout))
        version = rollout.version if rollout else skill.current
        if releases.content_of(version) != record.content:
            self._definition(record, version)
            if version.label and "version" in (entries.get(key) or {}):
                self._set(("skills", key, "version"), version.label)

    def _definition(self, record: Managed, version: Version) -> None:
        name, home = record.name, record.source.removesuffix("SKILL.md")
        if home == record.source:
            home = f"{self._home}skills/{slug(name) or name}/"
            self._to_do.append(f"{name} is now in {home}. Delete it from {record.source}")
        applied = Bundle.objects.filter(digest=releases.applied_content(record)[releases.FILES]).first()
        before, after = (bundle.contents() if bundle else {} for bundle in (applied, version.bundle))
        changed = {
            path: content
            for path, content in after.items()
            if _content_and_mode(before.get(path)) != _content_and_mode(content)
        }
        # A skill's own common/ replaces the shared one, so it needs every file.
        if any(path.startswith("common/") for path in changed):
            changed |= {path: content for path, content in after.items() if path.startswith("common/")}
        self._to_do += [f"Delete {home}{path}" for path in before if path not in after and "common/" not in path]
        # Always state the group, or it would be taken from where the skill is in the folder.
        stated = {"group": version.definition.group, "executor": version.data["executor"]}
        written = definition_files(version.definition, after, slug(name) or name, also=stated)
        self._files |= {home + path: content for path, content in (changed | written).items()}

    def _cases(self) -> None:
        records = self._folder.managed.filter(kind=CASE)
        cases = policy.visible_to(self._actor, TestCase.objects.filter(digest__in=records.values("name")))
        path = self._home + CASE_FILES[0]
        self._files[path] = case_lines(cases.order_by("id"))
        others = records.exclude(source=path).values_list("source", flat=True).distinct()
        self._to_do += [f"Delete {other}. Its cases are now in {path}" for other in others]

    def _group_key(self, name: str) -> str:
        team, _, group = name.partition("/")
        entries = {key: entry or {} for key, entry in (self._config.get(GROUPS.section) or {}).items()}
        named = [key for key, entry in entries.items() if str(entry.get("name", key)) == group]
        return next((key for key in named if entries[key].get("team") == team), named[0] if named else group)

    def _set(self, path: tuple[str, ...], value: Any) -> None:
        """Set a value in config.yaml.

        One that comes from a variable is left alone, since other stores use this folder.
        """
        parent = self._config
        for step in path[:-1]:
            key = next((key for key in parent if str(key) == step), step)
            if not isinstance(parent.get(key), dict):
                parent[key] = {}
            elif getattr(parent[key], "anchor", None) and parent[key].anchor.value:  # Other entries share it.
                parent[key] = dict(parent[key])
            parent = parent[key]
        old = parent.get(path[-1])
        if names := variables.names_in(str(old)):
            self._to_do.append(f"{'.'.join(path)} is {value} here. It comes from {', '.join(names)}, so change that.")
        elif isinstance(old, list) and isinstance(value, list) and not old.anchor.value:  # type: ignore[attr-defined]
            old[:] = variables.escaped(value)  # In place, so that it keeps its style.
        else:
            parent[path[-1]] = variables.escaped(value)

    def _replace_written_secrets(self) -> None:
        """A secret that was written into config.yaml must not come out of the store, so it becomes a variable."""
        secrets: dict[str, str] = {}

        def collect(value: Any, path: tuple[str, ...]) -> None:
            for key, each in _children(value):
                place = (*path, str(key))
                if isinstance(each, dict | list):
                    collect(each, place)
                elif each is not None and place[1:] and is_secret(place[1:]) and not variables.is_template(str(each)):
                    secrets.setdefault(str(each), variables.name_for(place))

        def replace(value: Any) -> None:
            for key, each in _children(value):
                if isinstance(each, dict | list):
                    replace(each)
                elif str(each) in secrets:
                    value[key] = f"${{{secrets[str(each)]}}}"

        collect(self._config.get(CONNECTIONS.section) or {}, ())
        for key, section in self._config.items():  # An `x-` key may hold the anchor that a connection's secret is from.
            if key == CONNECTIONS.section or str(key).startswith("x-"):
                replace(section)
                if not isinstance(section, dict | list) and str(section) in secrets:
                    self._config[key] = f"${{{secrets[str(section)]}}}"
        self._to_do += [f"config.yaml had a secret in it. Set the variable {name} to it." for name in secrets.values()]

    def _dumped(self) -> bytes:
        stream = io.BytesIO()
        self._yaml.dump(self._config, stream)
        return stream.getvalue()


def _children(value: Any) -> list[tuple[Any, Any]]:
    return list(value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ())


def _content_and_mode(content: bytes | None) -> tuple[bytes | None, bool]:
    return content, isinstance(content, Executable)
