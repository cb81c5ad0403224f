"""Renders a skill as a tool in each provider's format.

A provider refuses the whole request if one tool has a schema that it does not support, so schemas are simplified
where needed. That only changes what the model is told. The precheck always uses the schema as its author wrote it.
"""

from skills_app.core.formats.losses import losses
from skills_app.core.formats.parameters import restore_arguments
from skills_app.core.formats.tools import FORMATS, prompt_text, render_tool

__all__ = ["FORMATS", "losses", "prompt_text", "render_tool", "restore_arguments"]
