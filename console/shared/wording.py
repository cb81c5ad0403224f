"""Translates the messages that lower layers wrote before the reader's language was known."""

from django.utils.translation import gettext

from skills_app.core.text import Text


def translate(message: object) -> str:
    if not isinstance(message, Text):
        return str(message)
    template = gettext(message.template)
    values = {name: translate(value) if isinstance(value, Text) else value for name, value in message.values.items()}
    return template.format(**values) if values else template
