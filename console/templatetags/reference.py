"""Markdown in the API reference."""

from django import template
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

register = template.Library()
_markdown = MarkdownIt("zero").enable(["backticks", "emphasis"])


@register.filter
def inline_markdown(text: str) -> SafeString:
    return mark_safe(_markdown.renderInline(text))
