"""Which workflows lose a step when a skill is switched off or archived."""

from collections import defaultdict
from collections.abc import Iterable

from skills_app.models import Skill


class Dependents:
    """Reads the workflows that are on, once, and answers for any number of skills."""

    def __init__(self) -> None:
        self._holders: dict[str, set[str]] = defaultdict(set)
        on = Skill.objects.filter(archived=False, enabled=True)
        for served in ("live", "rollout__version"):
            for workflow, steps in on.filter(**{f"{served}__executor": "workflow"}).values_list(
                "name", f"{served}__steps"
            ):
                for step in steps:
                    self._holders[step].add(workflow)

    @property
    def steps(self) -> set[str]:
        return set(self._holders)

    def of(self, names: Iterable[str]) -> list[str]:
        """The other workflows that run any of these skills, directly or through a workflow."""
        names = set(names)
        found = set(names)
        while more := {workflow for name in found for workflow in self._holders.get(name, ())} - found:
            found |= more
        return sorted(found - names)
