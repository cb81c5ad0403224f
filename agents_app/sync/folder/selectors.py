"""What is managed from git, and how it has drifted. This reads only the store's records, and not the folder's files."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, OuterRef, QuerySet

from agents_app.models import Folder, Managed, TestCase
from agents_app.sync.folder import releases
from agents_app.sync.folder.cases import CASE_FIELDS, expectation_of, label_of
from agents_app.sync.folder.identity import short_commit
from agents_app.sync.folder.kinds import CASE, KINDS, SKILL, SKILL_FIELDS, settings_of
from agents_app.sync.folder.plan import DELETED, Drift
from agents_app.sync.folder.records import records_of
from agents_app.sync.folder.reports import Report, drift_report
from agents_app.sync.folder.secrets import Vault
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.core.values.three_way import disagreements
from skills_app.models import Skill
from skills_app.skills.selectors import visible_skills


@dataclass(frozen=True)
class Mark:
    """What the page of a managed thing says about it."""

    folder: str
    folder_id: int | None
    """None if the actor cannot open the folder's page."""
    commit: str
    applied_at: datetime
    drift: Report | None


def list_folders(actor: Actor) -> QuerySet[Folder]:
    return policy.visible_to(actor, Folder.objects.order_by("name"))


def get_folder(actor: Actor, folder_id: int) -> Folder:
    if folder := list_folders(actor).filter(id=folder_id).first():
        return folder
    raise NotFound(Text("There is nothing at this address."))


def folder_drift(actor: Actor, folder: Folder) -> list[Report]:
    vault = Vault()
    return [drift_report(actor, drift, vault) for _, drift in drifted(actor, folder, vault)]


def drifted(actor: Actor, folder: Folder, vault: Vault) -> list[tuple[Managed, Drift]]:
    get_folder(actor, folder.id)
    return list(_drift(actor, list(folder.managed.defer("content").order_by("kind", "name")), vault))


def managed_skills(actor: Actor, names: Collection[str]) -> dict[str, bool]:
    """Those of these skills that are managed from git, and whether each has drifted."""
    seen = visible_skills(actor).filter(name__in=names).values("name")
    records = list(_latest(SKILL).filter(name__in=seen))
    adrift = {record.name for record, _ in _drift(actor, records, Vault())}
    return {record.name: record.name in adrift for record in records}


def mark_of(actor: Actor, kind: str, name: str) -> Mark | None:
    """None unless a folder manages this thing, and the actor can see it. A group is named `TEAM/NAME`."""
    policy.require(actor, Verb.READ, Thing.SKILL)
    record = _latest(kind).filter(name=name).select_related("folder").first()
    if record is None:
        return None
    if kind == SKILL:
        is_visible = visible_skills(actor).filter(name=name).exists()
    else:
        is_visible = name in next(each for each in KINDS if each.name == kind).stored(actor)
    if not is_visible:
        return None
    folder, vault = record.folder, Vault()
    drift = next((drift_report(actor, drift, vault) for _, drift in _drift(actor, [record], vault)), None)
    may_open = policy.may(actor, Verb.READ, Thing.IMPORT) and list_folders(actor).filter(id=folder.id).exists()
    return Mark(folder.name, folder.id if may_open else None, short_commit(folder.commit), folder.applied_at, drift)


def _latest(kind: str) -> QuerySet[Managed]:
    """If several folders state one thing, the one that changed it last counts."""
    later = Managed.objects.filter(kind=kind, name=OuterRef("name"), id__gt=OuterRef("id"))
    return records_of(kind).filter(~Exists(later)).defer("content")


def _drift(actor: Actor, records: list[Managed], vault: Vault) -> Iterator[tuple[Managed, Drift]]:
    by_kind: dict[str, dict[str, Managed]] = {}
    for record in records:
        by_kind.setdefault(record.kind, {})[record.name] = record
    for kind in (kind for kind in KINDS if kind.name in by_kind):
        stored = kind.stored(actor)
        for name, record in by_kind[kind.name].items():
            now = kind.hidden(stored[name], vault) if name in stored else None
            if fields := disagreements(kind.fields, record.values, now) if now else [DELETED]:
                yield record, Drift(kind.name, name, fields)
    if skills := by_kind.get(SKILL):
        rows = visible_skills(actor).filter(name__in=skills).select_related("shown", "rollout__version")
        for skill in rows.defer("shown__data", "rollout__version__data").order_by("name"):
            if drift := _skill_drift(skills[skill.name], skill, vault):
                yield skills[skill.name], drift
    if cases := by_kind.get(CASE):
        found = policy.visible_to(actor, TestCase.objects.all()).in_bulk(cases, field_name="digest")
        for digest, record in cases.items():
            if (case := found.get(digest)) is None:
                yield record, Drift(CASE, f"({record.values['skill'] or '-'})", [DELETED])
            elif fields := disagreements(CASE_FIELDS, record.values, expectation_of(case, vault)):
                yield record, Drift(CASE, label_of(case), fields)


def _skill_drift(record: Managed, skill: Skill, vault: Vault) -> Drift | None:
    fields = disagreements(SKILL_FIELDS, record.values, settings_of(skill))
    if not skill.archived and (release := releases.Release.of(record)):
        fields += releases.release_drift(release, lambda: releases.applied_content(record), skill, vault)
    return Drift(SKILL, skill.name, fields) if fields else None
