"""Each skill in the form that a provider accepts. One bad tool would fail a whole model request.

The forms only guide the model: the precheck always uses the schema as its author wrote it.
"""

from skills_app.core.formats.losses import losses
from skills_app.core.formats.parameters import restore_arguments
from skills_app.core.formats.tools import FORMATS, prompt_text, render_tool

__all__ = ["FORMATS", "losses", "prompt_text", "render_tool", "restore_arguments"]
