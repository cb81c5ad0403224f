"""Decides which version of a skill to serve, and to whom, from the folder's definition and its `rollout` line."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from agents_app.models import Managed, Rollout
from agents_app.releases.rollouts import rollout_of
from agents_app.sync.folder.entries import RolloutEntry
from agents_app.sync.folder.kinds import ROLLOUT_FIELDS, Values
from agents_app.sync.folder.secrets import Vault
from agents_app.sync.merging import with_edits
from skills_app.core.definition.fields import parse_definition
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.merge import same
from skills_app.core.values.three_way import Difference, as_new, differences, disagreements, reconcile
from skills_app.models import Bundle, Skill, Version
from skills_app.skills.bundles import Files
from skills_app.skills.drafts import Draft
from skills_app.skills.version_writes import shown_files

FILES = "(files)"
Content = dict[str, Any]
"""Every field of a definition, and the digest of its files under `FILES`."""


@dataclass(frozen=True)
class Release:
    """The version and the rollout that an apply gave to one skill."""

    digest: str
    """A digest of everything that the folder's definition is made from."""
    own_digest: str
    """A digest of the skill's own files, without `common/` or what a workflow takes from its steps."""
    label: str
    rollout: Values | None
    version: int
    """The number of the version that the apply served."""
    is_exact: bool
    """Whether that version is the folder's definition, with no edit from the console in it."""

    @classmethod
    def of(cls, record: Managed | None) -> Self | None:
        return cls(**record.release) if record and record.release else None

    def data(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class FolderVersion:
    """A skill as the folder has it. Checking its definition is slow, so that is done only if something needs it."""

    digest: str
    own_digest: str
    label: str
    rollout: Values | None
    make_draft: Callable[[], Draft]
    before_rollout: Callable[[], Draft] | None = None

    @cached_property
    def draft(self) -> Draft:
        return self.make_draft()

    def release(self, version: int, is_exact: bool = True) -> Release:
        return Release(self.digest, self.own_digest, self.label, self.rollout, version, is_exact)


class Pick(NamedTuple):
    """A version to serve. If it is not `stored` yet, `number` is the one that its draft will get."""

    number: int
    draft: Draft
    stored: Version | None = None


@dataclass
class Outcome:
    release: Release
    content: Content | None = None
    """The folder's definition, if it has been read. Otherwise the recorded one still holds."""
    live: Pick | None = None
    """The version to publish."""
    candidate: Pick | None = None
    rollout: Values | None = None
    """The settings to give the candidate."""
    ends_rollout: bool = False
    fields: list[Difference] = field(default_factory=list)
    overwrites: list[str] = field(default_factory=list)
    drift: list[Difference] = field(default_factory=list)

    @property
    def picks(self) -> list[Pick]:
        return [pick for pick in (self.live, self.candidate) if pick]


def first_release(from_folder: FolderVersion) -> Outcome:
    """What to serve for a skill that the store does not have."""
    content = _content(from_folder.draft, None)
    earlier = from_folder.before_rollout() if from_folder.rollout and from_folder.before_rollout else None
    if not from_folder.rollout or (
        earlier and same(_content(earlier, None), content) and earlier.label == from_folder.label
    ):
        return Outcome(from_folder.release(1), content, live=Pick(1, from_folder.draft))
    candidate = Pick(2 if earlier else 1, from_folder.draft)
    live = Pick(1, earlier) if earlier else None
    return Outcome(from_folder.release(candidate.number), content, live, candidate, from_folder.rollout)


def next_release(
    from_folder: FolderVersion, skill: Skill, record: Managed | None, vault: Vault, *, force: bool
) -> Outcome:
    applied, rollout = Release.of(record), rollout_of(skill)
    is_unchanged = applied is not None and (applied.digest, applied.rollout) == (
        from_folder.digest,
        from_folder.rollout,
    )
    if record and applied and is_unchanged:
        drift = release_drift(applied, lambda: applied_content(record), skill, vault)
        if not (force and drift):
            return Outcome(applied, drift=drift)
    served = rollout.version if rollout and applied and rollout.version.number == applied.version else skill.current
    wanted = _content(from_folder.draft, served)
    draft, edited = from_folder.draft, []
    if record and applied:
        edited = [".".join(path) for path, _, _ in differences(applied_content(record), content_of(served))]
        # If the applied version was withdrawn, the folder's is not served again until its own files change. It is then
        # taken whole, since merging only its latest change into the older version would give one that nobody tested.
        if not force and not _was_withdrawn(skill, applied.version):
            merged = with_edits(applied_content(record), wanted, content_of(served))
            draft = _with_console_edits(from_folder.draft, merged, served)
        elif not force and applied.own_digest == from_folder.own_digest and not same(wanted, content_of(served)):
            return Outcome(applied, drift=release_drift(applied, lambda: applied_content(record), skill, vault))
    is_relabelled = bool(from_folder.label) and (applied is None or applied.label != from_folder.label)
    pick = _pick(skill, draft, served, any_label=not is_relabelled)
    outcome = Outcome(from_folder.release(pick.number, same(_content(draft, served), wanted)), wanted)
    _plan_serving(outcome, from_folder, skill, pick, applied, vault, force)
    outcome.overwrites = [name for path, _, _ in outcome.fields if (name := ".".join(path)) in edited]
    if outcome.picks or outcome.ends_rollout:
        outcome.drift = _content_differences(wanted, _content(draft, served))
        if from_folder.rollout and outcome.rollout:
            outcome.drift += _rollout_drift(from_folder.rollout, outcome.rollout)
    else:
        outcome.drift = release_drift(outcome.release, lambda: wanted, skill, vault)
    return outcome


def release_drift(release: Release, content: Callable[[], Content], skill: Skill, vault: Vault) -> list[Difference]:
    """How what callers get differs from the folder. A ramp's progress and a published candidate do not count."""
    rollout, served = rollout_of(skill), served_version(release, skill)
    is_as_applied = release.is_exact and served.number == release.version
    drift = [] if is_as_applied else _content_differences(content(), content_of(served))
    if rollout and release.rollout:
        return drift + _rollout_drift(release.rollout, settings_of_rollout(rollout, vault))
    if rollout:
        return [*drift, Difference(("rollout",), None, _rollout_text(rollout.version.number, rollout.percent))]
    if release.rollout and (drift or skill.live_id is None):
        return [Difference(("rollout",), _rollout_text(release.version, release.rollout["percent"]), None), *drift]
    return drift


def served_version(release: Release, skill: Skill) -> Version:
    """The version that should match the folder: the candidate if the folder has a rollout, else the live one."""
    rollout = rollout_of(skill)
    return rollout.version if rollout and release.rollout else skill.current


def settings_of_rollout(rollout: Rollout, vault: Vault) -> Values:
    return without_user_ids({name: getattr(rollout, name) for name in RolloutEntry.model_fields}, vault)


def without_user_ids(rollout: Values, vault: Vault) -> Values:
    """Users' ids are kept out of the record, so that erasing a user leaves no trace there."""
    return rollout | {"users": [vault.hide(user) for user in rollout["users"]]}


def applied_content(record: Managed) -> Content:
    """The definition in a record that has a release. It is large, so it is loaded only now."""
    assert record.content is not None
    return record.content


def content_of(version: Version) -> Content:
    return version.definition.data() | {FILES: version.bundle_id}


def _plan_serving(
    outcome: Outcome,
    from_folder: FolderVersion,
    skill: Skill,
    pick: Pick,
    applied: Release | None,
    vault: Vault,
    force: bool,
) -> None:
    rollout, before = rollout_of(skill), skill.live
    now = _rollout_text(rollout.version.number, rollout.percent) if rollout else None
    if skill.live and pick.stored == skill.live:
        if rollout and (force or (applied and rollout.version.number == applied.version)):
            outcome.ends_rollout = True
            outcome.fields.append(Difference(("rollout",), now, None))
        return
    if from_folder.rollout is None:
        outcome.live = pick
        outcome.fields += [Difference(("rollout",), now, None)] if rollout else []
    elif rollout and pick.stored == rollout.version:
        stored = settings_of_rollout(rollout, vault)
        target = _merged_rollout(stored, from_folder.rollout, applied, force)
        if changes := disagreements(ROLLOUT_FIELDS, stored, target):
            outcome.candidate, outcome.rollout = pick, target
            outcome.fields += [change._replace(path=("rollout", *change.path)) for change in changes]
        return
    else:
        target = from_folder.rollout
        if (
            rollout
            and applied
            and (applied.version, applied.own_digest) == (rollout.version.number, from_folder.own_digest)
        ):
            # Only shared code or a step changed, which must neither restart a ramp nor undo an operator's pause.
            target = _merged_rollout(settings_of_rollout(rollout, vault), from_folder.rollout, applied, force)
        outcome.candidate, outcome.rollout = pick, target
        outcome.fields.append(Difference(("rollout",), now, _rollout_text(pick.number, target["percent"])))
        outcome.fields += rollout_details(target)
        if skill.live is None and from_folder.before_rollout:
            earlier = _pick(skill, from_folder.before_rollout(), skill.current, any_label=True)
            outcome.live = earlier if earlier.stored and earlier.stored != pick.stored else None
    if before:
        outcome.fields += _content_differences(content_of(before), _content(pick.draft, before), pick.draft)
        if pick.draft.label not in ("", before.label):
            outcome.fields.append(Difference(("version",), before.label or None, pick.draft.label))


def _merged_rollout(stored: Values, wanted: Values, applied: Release | None, force: bool) -> Values:
    """A running rollout's settings, with what the folder has changed."""
    last, percent = (applied and applied.rollout) or {}, wanted["percent"]
    target = reconcile(ROLLOUT_FIELDS, last, wanted, stored, force=force).target
    if last.get("percent", percent) == percent and target["ramp"] and _has_ramped(stored, percent):
        target["percent"] = stored["percent"]
    return target


def rollout_details(settings: Values) -> list[Difference]:
    chosen = {name: value for name, value in settings.items() if value != ROLLOUT_FIELDS.defaults.get(name, value)}
    return list(as_new(chosen, ("rollout",)))


def _was_withdrawn(skill: Skill, number: int) -> bool:
    """Whether the version's rollout was ended, or it was rolled back. A later edit does not count as either."""
    rollout = rollout_of(skill)
    if (skill.live and skill.live.number == number) or (rollout and rollout.version.number == number):
        return False
    retired_at = skill.versions.filter(number=number).values_list("retired_at", flat=True).first()
    if retired_at is None or skill.current.number < number:
        return True
    return skill.versions.filter(number__lt=number, retired_at__gt=retired_at).exists()


def _with_console_edits(draft: Draft, merged: Content, served: Version) -> Draft:
    """The draft with the merged content. If that is not a valid definition, the folder's draft is used as it is."""
    if same(merged, _content(draft, served)):
        return draft
    try:
        definition = parse_definition({name: value for name, value in merged.items() if name != FILES})
    except Invalid:
        return draft
    if merged[FILES] == _content(draft, served)[FILES]:
        return replace(draft, definition=definition)
    files = Files(served.bundle.contents(), served.bundle.is_code) if served.bundle else Files({})
    return replace(draft, definition=definition, files=files)


def _pick(skill: Skill, draft: Draft, served: Version, *, any_label: bool) -> Pick:
    """Reuse a stored version with the same content, so that its evaluation counts and a revert is a rollback."""
    content, rollout = _content(draft, served), rollout_of(skill)
    versions = list(skill.versions.order_by("-number"))
    in_use = [version for version in (skill.live, rollout.version if rollout else None) if version]
    newer_or_retired = (v for v in versions if v.retired_at or v.number > (skill.live.number if skill.live else 0))
    for version in (*in_use, *newer_or_retired):
        has_label = draft.label in ("", version.label) or (any_label and version in in_use)
        if has_label and version.bundle_id == content[FILES] and same(content_of(version), content):
            return Pick(version.number, draft, version)
    return Pick(len(versions) + 1, draft)


def _content(draft: Draft, served: Version | None) -> Content:
    if isinstance(draft.files, Files):
        return draft.definition.data() | {FILES: draft.files.digest if draft.files.contents else None}
    return draft.definition.data() | {FILES: served.bundle_id if served else None}


def _content_differences(one: Content, other: Content, draft: Draft | None = None) -> list[Difference]:
    """File by file, where the files are at hand. `draft` has those of `other`, if they are not stored yet."""
    found = [difference for difference in differences(one, other) if difference.path != (FILES,)]
    if one[FILES] == other[FILES]:
        return found
    digests = [digest for digest in (one[FILES], other[FILES]) if digest]
    files: dict[str | None, dict[str, bytes]] = {None: {}}
    files |= {bundle.digest: bundle.contents() for bundle in Bundle.objects.filter(digest__in=digests)}
    if draft and isinstance(draft.files, Files):
        files[other[FILES]] = dict(draft.files.contents)
    if one[FILES] in files and other[FILES] in files:
        return [*found, *differences(shown_files(files[one[FILES]]), shown_files(files[other[FILES]]))]
    return [*found, Difference(("files",), *(side[FILES] and side[FILES][:12] for side in (one, other)))]


def _rollout_drift(wanted: Values, stored: Values) -> list[Difference]:
    compared = stored | ({"percent": wanted["percent"]} if _has_ramped(stored, wanted["percent"]) else {})
    return [each._replace(path=("rollout", *each.path)) for each in disagreements(ROLLOUT_FIELDS, wanted, compared)]


def _has_ramped(stored: Values, start: int) -> bool:
    return bool(stored["ramp"]) and stored["percent"] > start and stored["percent"] in stored["ramp"]["steps"]


def _rollout_text(number: int, percent: int) -> str:
    return Text("v{number} at {percent}%", number=number, percent=percent)
