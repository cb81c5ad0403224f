"""The writes of a change set for test cases. A case's name here is the digest of its agent and its message."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Self

from agents_app.evaluations.cases import EXPECTATION, Checker, remove_case, store_cases
from agents_app.models import TestCase
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing
from skills_app.changes.transaction import Change
from skills_app.changes.writes import Batch, NamedWrite
from skills_app.core.definition.diff import FieldChange, changed_fields


class _CaseWrite(NamedWrite):
    thing = Thing.TEST_CASE
    model = TestCase

    @classmethod
    def fetch(cls, actor: Actor, names: Collection[str]) -> Mapping[str, TestCase]:
        return policy.visible_to(actor, TestCase.objects.all()).in_bulk(names, field_name="digest")


class SaveCase(_CaseWrite):
    """Add a case, or change what the case with this agent and message expects."""

    kind: Literal["save_case"] = "save_case"
    fields: dict[str, Any]
    """Those of `CaseFields`."""

    creates = True

    def diff(self, cases: Mapping[str, TestCase]) -> list[FieldChange]:
        return changed_fields(_expectation(cases.get(self.name)), {name: self.fields.get(name) for name in EXPECTATION})

    def apply(self, edit: Change, row: TestCase | None) -> None:
        self._store([self], edit)

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        cls._store(writes, batch.edit)

    @classmethod
    def _store(cls, writes: Sequence[Self], edit: Change) -> None:
        checker = Checker(edit.actor)
        store_cases(edit, checker, [checker.case(write.fields) for write in writes])


class DeleteCase(_CaseWrite):
    kind: Literal["delete_case"] = "delete_case"

    def diff(self, cases: Mapping[str, TestCase]) -> list[FieldChange]:
        return changed_fields(_expectation(cases[self.name]), {})

    def apply(self, edit: Change, row: TestCase) -> None:
        remove_case(edit, row)


def _expectation(case: TestCase | None) -> dict[str, Any]:
    return {name: getattr(case, name) or None for name in EXPECTATION} if case else {}
