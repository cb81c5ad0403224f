"""Plans each skill: its settings, its release, and what becomes of it when it leaves the folder."""

import difflib
from collections.abc import Iterable
from dataclasses import replace

from agents_app.models import Agent, Managed
from agents_app.releases import gate
from agents_app.releases.creating import CreateSkill
from agents_app.releases.publishing import Publish
from agents_app.releases.rollouts import EndRollout, RolloutPlan, SetRollout, rollout_of
from agents_app.releases.skill_settings import ChangeSettings
from agents_app.sync.folder import config_sections, releases
from agents_app.sync.folder.kinds import AGENTS, CONNECTIONS, GROUPS, SKILL, SKILL_FIELDS, TEAMS, Values, settings_of
from agents_app.sync.folder.plan import Phase, Plan, Step
from agents_app.sync.folder.records import latest_records
from agents_app.sync.folder.releases import FolderVersion, Outcome, Pick
from agents_app.sync.folder.stated_skills import FolderVersions, blaming_files, entry_of, named_items
from agents_app.sync.folder.statement import Entry
from agents_app.sync.items import Item
from agents_app.sync.proposals import steps_of
from skills_app.accounts import policy
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.definition.fields import Definition
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.names import EVERYONE, TEAM_PREFIX, is_agent_entry
from skills_app.core.values.three_way import Difference, as_new, disagreements, reconcile
from skills_app.files.found import Note
from skills_app.models import Skill, Team
from skills_app.skills.bundles import Files
from skills_app.skills.drafts import Draft
from skills_app.skills.references import References
from skills_app.skills.selectors import visible_skills
from skills_app.skills.version_writes import CODE_REFUSED, AddVersion

_CREATE, _ADD_VERSION, _PUBLISH, _ROLL_OUT, _END_ROLLOUT = range(5)


class SkillPlanner:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._config = plan, plan.statement.config
        self._items = named_items(plan.statement)
        names = {*(item.name for item in self._items), *plan.statement.skills}
        names |= {name for kind, name in plan.own if kind == SKILL}
        skills = visible_skills(plan.actor).select_related("shown", "rollout__version")
        self._stored = {skill.name: skill for skill in skills.filter(name__in=names)}
        for skill in self._stored.values():
            skill.live = skill.shown if skill.live_id else None  # They are one version, so it is loaded once.
        self._out_of_reach = set(
            Skill.objects.filter(name__in=names - self._stored.keys()).values_list("name", flat=True)
        )
        self._others = latest_records(SKILL, [name for name in self._stored if (SKILL, name) not in plan.own])
        self._depths: dict[str, int] = {}
        self._arriving: list[tuple[Item, Draft, str]] = []
        plan.future[SKILL] = {}

    def run(self) -> None:
        plan, folder_versions = self._plan, FolderVersions(self._plan, self._items)
        entries = [entry_of(plan.statement, item) for item in self._items]
        for item, entry in zip(self._items, entries, strict=True):
            depth = max((self._depths.get(step["skill"], -1) + 1 for step in steps_of(item)), default=0)
            self._depths[item.name] = self._depths[item.found.original] = depth
            plan.places[item.name] = item.found.source
            if (stated := self._stated(item.name, entry)) is not None:
                with blaming_files(plan.statement, item.found):
                    self._plan_skill(item, stated, folder_versions.of(item, entry))
        used = {entry.name for entry in entries}
        for entry in plan.statement.skills.values():
            if entry.name not in used:
                self._plan_entry_without_files(entry)
        self._plan_departures()
        self._check_references()

    def _stated(self, name: str, entry: Entry) -> Values | None:
        """The entry's settings. None if it has a fault."""
        plan = self._plan
        with self._config.blaming(entry.path):
            stated = {field: value for field, value in entry.stated.items() if field not in ("version", "rollout")}
            stated = config_sections.with_team(plan, stated)
            skill = self._stored.get(name)
            team = stated.get("team") or (skill.team_id if skill else config_sections.usual_team(plan))
            allowlist = stated.get("allowlist", [])
            config_sections.create_missing_agents(
                plan, filter(is_agent_entry, allowlist), team, (*entry.path, "allowlist")
            )
            if pinned := (entry.stated.get("rollout") or {}).get("agents"):
                _check_agents(plan, pinned)
            return stated | ({"allowlist": self._tidy(allowlist, team)} if allowlist else {})
        return None

    def _tidy(self, allowlist: list[str], team: str) -> list[str]:
        """As `tidy_allowlist`, but it knows the agents that the plan creates."""
        agents = self._plan.future[AGENTS.name]
        covered = (name for name in allowlist if agents.get(name, {}).get("team") == team)
        dropped = set(covered) if EVERYONE in allowlist else set()
        return [entry for entry in allowlist if entry not in dropped]

    def _granted(self, team: str, group: str | None) -> list[str]:
        """The agents that the group will be granted to."""
        return list(self._plan.future[GROUPS.name].get(f"{team}/{group}", {}).get("agents", ()))

    def _plan_skill(self, item: Item, stated: Values, from_folder: FolderVersion) -> None:
        plan, name = self._plan, item.name
        if name in self._out_of_reach:
            raise config_sections.out_of_reach(name)
        if (skill := self._stored.get(name)) is None:
            self._create(item, stated, from_folder)
            return
        record = config_sections.last_record(plan, SKILL, name, self._others)
        step = Step(SKILL, name, "update", skill.team_id)
        target, wanted, drift = self._settings(step, skill, stated | {"archived": False}, record)
        outcome = None
        if not target["archived"]:
            outcome = releases.next_release(from_folder, skill, record, plan.vault, force=plan.choices.force)
            self._release(step, item, skill, outcome, is_gated=target["require_evaluation"])
            drift += outcome.drift
        self._record_step(step, skill, target, drift, outcome.live if outcome else None)
        if not plan.choices.drafts:
            release = outcome.release.data() if outcome else record and record.release
            plan.remember(SKILL, name, wanted, source=item.found.source, release=release)
            if saved := plan.records[SKILL, name]:
                content = (outcome and outcome.content) or (record and record.content)
                plan.records[SKILL, name] = saved.model_copy(update={"content": content})

    def _create(self, item: Item, stated: Values, from_folder: FolderVersion) -> None:
        plan, name, outcome = self._plan, item.name, releases.first_release(from_folder)
        target, wanted = reconcile(SKILL_FIELDS, {}, stated | {"archived": False}, SKILL_FIELDS.defaults)
        team = target.setdefault("team", config_sections.usual_team(plan)) if "team" not in stated else stated["team"]
        first, *later = outcome.picks
        depth, is_released = self._depths[name], not plan.choices.drafts
        settings = {"allowlist": target["allowlist"], "enabled": target["enabled"], "team": team}
        create = CreateSkill.of(first.draft, publish=is_released and first is outcome.live, **settings)
        plan.write(create, Phase.SKILLS, depth, _CREATE)
        for pick in later:
            plan.write(AddVersion.of(pick.draft), Phase.SKILLS, depth, _ADD_VERSION)
        for pick in outcome.picks:
            self._note_arrival(item, pick.draft, team, has_the_files=False)
        shown = _summary_of_new_skill(from_folder.draft)
        shown |= {field: value for field, value in stated.items() if field != "allowlist"}
        fields = [each for each in as_new(shown) if each.other != SKILL_FIELDS.defaults.get(each.path[0])]
        step = Step(SKILL, name, "create", team, fields, "publish v1" if is_released else "not released")
        if is_released:
            step.allowlists = ([], _entries_served(target, self._granted(team, first.draft.definition.group)))
            step.release = _to_evaluate(outcome.picks[-1])
            self._roll_out(step, outcome, depth)
            step.fields += releases.rollout_details(outcome.rollout or {})
            # A new skill has nothing to be evaluated on yet, so its gate starts with its next version.
            chosen = {field: value for field, value in stated.items() if field not in settings}
            if chosen := {field: value for field, value in chosen.items() if value != SKILL_FIELDS.defaults[field]}:
                plan.write(ChangeSettings(skill=name, changes=chosen), Phase.GATES)
        else:
            wanted = {field: value for field, value in wanted.items() if field in (*settings, "archived")}
        plan.steps.append(step)
        plan.teams.add(team)
        plan.future[SKILL][name] = target
        release = outcome.release.data() if is_released else None
        source, content = item.found.source, outcome.content
        plan.remember(SKILL, name, wanted, is_new=True, source=source, release=release, content=content)

    def _settings(
        self, step: Step, skill: Skill, stated: Values, record: Managed | None
    ) -> tuple[Values, Values, list[Difference]]:
        """Plans the switch, the allowlist and the like. Returns the target, the folder's values and the drift."""
        plan, stored = self._plan, settings_of(skill)
        applied = config_sections.last_applied(plan, record, SKILL_FIELDS, stated)
        if plan.choices.drafts:
            plan.keep(SKILL, skill.name)
            return stored, applied, []
        target, wanted = reconcile(SKILL_FIELDS, applied, stated, stored, force=plan.choices.force)
        target["allowlist"] = self._tidy(target["allowlist"], target["team"])
        step.fields = config_sections.changes_of(SKILL_FIELDS, stored, target)
        step.overwrites = config_sections.overwritten(step.fields, SKILL_FIELDS, applied, stored)
        changes = {path[0]: target[path[0]] for path, _, _ in step.fields}
        if changes.pop("team", None):
            plan.moves[target["team"]]["skills"].append(skill.name)
            changes["allowlist"] = target["allowlist"]  # A move would turn `*` into the team that it leaves.
        # A skill with no live version gets its gate only after this release.
        if skill.live is None and changes.get("require_evaluation"):
            gating = {"require_evaluation": changes.pop("require_evaluation")}
            plan.write(ChangeSettings(skill=skill.name, changes=gating), Phase.GATES)
        if changes:
            plan.write(ChangeSettings(skill=skill.name, changes=changes), Phase.SETTINGS)
        return target, wanted, disagreements(SKILL_FIELDS, wanted, target)

    def _release(self, step: Step, item: Item, skill: Skill, outcome: Outcome, *, is_gated: bool) -> None:
        plan, name, depth = self._plan, skill.name, self._depths[skill.name]
        new = [pick for pick in outcome.picks if not pick.stored]
        for pick in new:
            # Keeping the stored files needs no right to add code.
            draft = replace(pick.draft, files=None) if _keeps_files(pick, skill) else pick.draft
            plan.write(AddVersion.of(draft), Phase.SKILLS, depth, _ADD_VERSION)
        for pick in outcome.picks:
            team = next((after for path, _, after in step.fields if path == ("team",)), skill.team_id)
            self._note_arrival(item, pick.draft, team, has_the_files=bool(pick.stored) or _keeps_files(pick, skill))
        if plan.choices.drafts:
            if new:
                step.summary = f"save v{new[-1].number}, not released"
                step.fields = [each for each in outcome.fields if each.path[0] != "rollout"]
            return
        step.fields += outcome.fields
        step.overwrites += outcome.overwrites
        if forward := [pick for pick in outcome.picks if not (pick.stored and gate.is_rollback(skill, pick.stored))]:
            step.release = _to_evaluate(forward[-1])
        if live := outcome.live:
            plan.write(Publish(skill=name, version=live.number), Phase.SKILLS, depth, _PUBLISH)
            is_rollback = live.stored and gate.is_rollback(skill, live.stored)
            step.summary = f"{'roll back to' if is_rollback else 'publish'} v{live.number}"
        self._roll_out(step, outcome, depth)
        if outcome.ends_rollout:
            plan.write(EndRollout(skill=name), Phase.SKILLS, depth, _END_ROLLOUT)
            step.summary = "end the rollout"
        if is_gated and (skill.live or skill.require_evaluation):
            self._check_gate(skill, outcome)

    def _roll_out(self, step: Step, outcome: Outcome, depth: int) -> None:
        if outcome.candidate and outcome.rollout:
            rollout = RolloutPlan.parse(
                self._plan.vault.reveal(outcome.rollout) | {"version": outcome.candidate.number}
            )
            self._plan.write(SetRollout(skill=step.name, plan=rollout), Phase.SKILLS, depth, _ROLL_OUT)
            also = f"publish v{outcome.live.number}, and " if outcome.live else ""
            step.summary = f"{also}roll out v{rollout.version} to {rollout.percent}%"

    def _check_gate(self, skill: Skill, outcome: Outcome) -> None:
        """Note each version that the gate would refuse.

        A running rollout may be narrowed without an evaluation, so its own write decides about that.
        """
        rollout = rollout_of(skill)
        skill.require_evaluation = True  # Judge the skill with the setting that it will have. This row is never saved.
        for pick in outcome.picks:
            is_running = pick is outcome.candidate and rollout is not None and pick.stored == rollout.version
            if not is_running and (pick.stored is None or gate.is_closed(skill, pick.stored)):
                self._plan.blockers.append(_needs_evaluation(skill.name, pick))

    def _record_step(
        self, step: Step, skill: Skill, target: Values, drift: list[Difference], published: releases.Pick | None = None
    ) -> None:
        plan = self._plan
        plan.future[SKILL][skill.name] = target
        plan.teams.add(target["team"])
        if step.fields or step.summary:
            was_served = skill.live is not None or rollout_of(skill) is not None
            step.team = target["team"]
            if not plan.choices.drafts:
                group = published.draft.definition.group if published else skill.current.group
                before = _entries_served(settings_of(skill), skill.group_agents) if was_served else []
                step.allowlists = (before, _entries_served(target, self._granted(step.team, group)))
            plan.steps.append(step)
            plan.expected[skill.name] = skill.revision
        if not plan.choices.drafts:
            plan.add_drift(SKILL, skill.name, drift)

    def _note_arrival(self, item: Item, draft: Draft, team: str, *, has_the_files: bool) -> None:
        plan = self._plan
        self._arriving.append((item, draft, team))
        is_new_code = isinstance(draft.files, Files) and draft.files.is_code and not has_the_files
        if is_new_code and not policy.may(plan.actor, Verb.ADD_CODE, Thing.SKILL):
            plan.blockers.append(f"{item.found.source}: {CODE_REFUSED}")
        if item.lacks_packages and not plan.choices.drafts:
            plan.blockers.append(f"{item.found.source}: {Text('Its code needs a package that is not installed.')}")

    def _plan_entry_without_files(self, entry: Entry) -> None:
        """The folder may switch and grant a skill that was made in the console."""
        plan, name = self._plan, entry.name
        skill, own = self._stored.get(name), plan.own.get((SKILL, name))
        if skill is None or skill.archived or (own and own.made):
            close = difflib.get_close_matches(name, [item.name for item in self._items], 1, cutoff=0.85)
            if skill is None and close:
                self._config.fault(entry.path, Text("No skill has this name. Did you mean {name}?", name=close[0]))
            reason = Text("{name} is in the config but has no folder.", name=name)
            plan.warnings.append(Note(self._config.place(entry.path), reason))
        if skill is None or skill.archived:
            return
        if entry.stated.get("rollout"):
            self._config.fault((*entry.path, "rollout"), Text("A rollout needs the skill's files in the folder."))
        plan.places[name] = entry.path
        if (stated := self._stated(name, entry)) is not None:
            step = Step(SKILL, name, "update", skill.team_id)
            record = config_sections.last_record(plan, SKILL, name, self._others)
            target, wanted, drift = self._settings(step, skill, stated, record)
            self._record_step(step, skill, target, drift)
            if not plan.choices.drafts:
                # What was released is remembered, in case the files come back.
                past = {field: getattr(own, field) for field in ("source", "release", "content")} if own else {}
                plan.remember(SKILL, name, wanted, **past)

    def _plan_departures(self) -> None:
        plan = self._plan
        present = {item.name for item in self._items}
        gone = {name: row for (kind, name), row in plan.own.items() if kind == SKILL and name not in present}
        elsewhere = Managed.objects.filter(kind=SKILL, name__in=gone, release__isnull=False).exclude(folder=plan.folder)
        moved = set(elsewhere.values_list("name", flat=True))
        for name, row in sorted(gone.items()):
            skill = self._stored.get(name)
            if skill is None or not row.made or name in moved:
                if skill and not skill.archived and (SKILL, name) not in plan.records and not plan.choices.drafts:
                    why = "another folder has it now" if name in moved else "this folder did not create it"
                    plan.warnings.append(Note(name, f"It has left the folder, and stays in the store: {why}."))
                continue
            plan.teams.add(skill.team_id)
            if not skill.archived and plan.choices.prune:
                plan.write(ChangeSettings(skill=name, changes={"archived": True}), Phase.PRUNING)
                plan.expected[name] = skill.revision
                reach = (_entries_served(settings_of(skill), skill.group_agents), list[str]())
                plan.steps.append(Step(SKILL, name, "archive", skill.team_id, allowlists=reach))
                plan.future[SKILL][name] = settings_of(skill) | {"archived": True}
            elif not skill.archived:
                plan.left.append(name)
                plan.records.setdefault((SKILL, name), None)
                continue
            # Record that the folder archived it, so that it is restored if its files come back.
            plan.remember(SKILL, name, row.values | {"archived": True}, source=row.source, release=row.release)
            if saved := plan.records[SKILL, name]:
                plan.records[SKILL, name] = saved.model_copy(update={"content": row.content})

    def _check_references(self) -> None:
        plan = self._plan
        references = _FutureStore(plan, (draft for _, draft, _ in self._arriving))
        for item, draft, team in self._arriving:
            with blaming_files(plan.statement, item.found):
                references.check(draft.definition, bool(draft.files and draft.files.is_code), team)
        for item in self._items:
            plan.warnings += [Note(item.found.source, reason) for reason in dict.fromkeys(item.found.warnings)]
        teams = plan.future[TEAMS.name]
        for entry in plan.statement.skills.values():
            named = {e.removeprefix(TEAM_PREFIX) for e in entry.stated.get("allowlist", ()) if TEAM_PREFIX in e}
            for team in sorted(named - teams.keys()):
                if not Team.objects.filter(name=team).exists():
                    self._config.fault((*entry.path, "allowlist"), Text("No team is called {name}.", name=team))


class _FutureStore(References):
    """The store as it will be once the plan has run."""

    def __init__(self, plan: Plan, drafts: Iterable[Draft]) -> None:
        super().__init__(draft.definition for draft in drafts)
        connections = plan.future[CONNECTIONS.name].items()
        self._connections = {(values["team"], name): values["kind"] for name, values in connections}
        for name, values in plan.future[SKILL].items():
            if values["archived"]:
                self._skills[name] = None
        self._future = plan.future[SKILL]

    def skill_of(self, team: str, name: str) -> Definition | None:
        if name not in self._future:
            return super().skill_of(team, name)
        if name not in self._skills:  # It may be archived now, and restored by the plan.
            self._skills[name] = Skill.objects.select_related("shown").get(name=name).current.definition
        return self._skills[name] if self._future[name]["team"] == team else None


def _check_agents(plan: Plan, names: list[str]) -> None:
    for name in names:
        if name not in plan.future[AGENTS.name] and not Agent.objects.filter(name=name).exists():
            raise Invalid.about("rollout.agents", Text("No agent is called {name}.", name=name))


def _keeps_files(pick: Pick, skill: Skill) -> bool:
    return isinstance(pick.draft.files, Files) and pick.draft.files.digest == skill.current.bundle_id


def _to_evaluate(pick: Pick) -> Values:
    return {"version": pick.number, "saved": pick.stored is not None}


def _needs_evaluation(name: str, pick: Pick) -> str:
    how = f"{'Run' if pick.stored else 'Save it with apply --drafts, run'} agent-skills eval --folder DIR"
    return f"{name} v{pick.number} has not passed an evaluation. {how}, and apply again."


def _entries_served(settings: Values, by_group: list[str]) -> list[str]:
    return [*settings["allowlist"], *by_group] if settings["enabled"] and not settings["archived"] else []


def _summary_of_new_skill(draft: Draft) -> Values:
    """Enough to recognise a new skill. Its files are in the pull request."""
    definition = draft.definition
    executor = definition.executor
    runs = [executor.type, *definition.connections, *(step.skill for step in definition.steps)]
    runs += [executor.method, executor.path] if executor.type == "http" else []
    shown = {
        "description": definition.description,
        "kind": definition.kind,
        "confirmation_policy": definition.confirmation_policy if definition.is_action else None,
        "executor": " ".join(runs),
        "parameters": list(definition.parameters.get("properties", ())),
        "version": draft.label,
    }
    return {field: value for field, value in shown.items() if value}
