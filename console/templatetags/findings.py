"""The precheck's findings in the reader's language."""

from collections.abc import Mapping
from typing import Any

from django import template

from console.shared.wording import translate
from skills_app.core.calls.findings import message_of

register = template.Library()


@register.filter
def worded(finding: Mapping[str, Any]) -> str:
    return translate(message_of(finding))
