"""The stored things that forms and filters offer."""

from collections.abc import Mapping
from typing import Any, cast

from django import forms

from agents_app.models import Agent
from skills_app.models import Connection


def agents() -> dict[str, str]:
    return dict(Agent.objects.order_by("name").values_list("name", "name"))


def connections(**having: str) -> dict[str, str]:
    return dict(Connection.objects.filter(**having).order_by("name").values_list("name", "name"))


def offer(form: forms.BaseForm, field: str, labels: Mapping[Any, Any]) -> None:
    cast(forms.ChoiceField, form.fields[field]).choices = list(labels.items())
