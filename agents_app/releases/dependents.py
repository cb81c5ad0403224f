"""Which workflows lose a step when a skill is switched off or archived."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from skills_app.accounts.actor import Actor
from skills_app.skills.selectors import visible_skills


class Dependents:
    """Answers for any number of skills from one reading of the workflows that are switched on."""

    def __init__(self, actor: Actor) -> None:
        self._switched_on = visible_skills(actor).filter(archived=False, enabled=True)

    @cached_property
    def _workflows_by_step(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for served in ("live", "rollout__version"):
            workflows = self._switched_on.filter(**{f"{served}__executor": "workflow"})
            for workflow, steps in workflows.values_list("name", f"{served}__steps"):
                for step in steps:
                    found[step].add(workflow)
        return found

    @property
    def steps(self) -> set[str]:
        return set(self._workflows_by_step)

    def of(self, names: Iterable[str]) -> list[str]:
        """The other workflows that run any of these skills, directly or through another workflow."""
        names = set(names)
        found = set(names)
        while more := {workflow for name in found for workflow in self._workflows_by_step.get(name, ())} - found:
            found |= more
        return sorted(found - names)
