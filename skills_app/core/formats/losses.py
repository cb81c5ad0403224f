"""What a provider's model will not be told about a skill, for its author to read."""

from collections.abc import Iterator

from skills_app.core.definition.fields import Definition
from skills_app.core.formats.merging import loosened_at_root
from skills_app.core.formats.parameters import Parameters, parameters_of
from skills_app.core.formats.tools import OPENAI_DESCRIPTION_LIMIT
from skills_app.core.text import Text


def losses(definition: Definition) -> list[Text]:
    parameters = parameters_of(definition)
    found = list(_in_every_form(parameters))
    if len(definition.visible_description) > OPENAI_DESCRIPTION_LIMIT:
        found.append(
            Text(
                "OpenAI models read only the first {limit} characters of the description.",
                limit=OPENAI_DESCRIPTION_LIMIT,
            )
        )
    if definition.strict:
        found.extend(_in_strict_mode(parameters))
    found.extend(_for_gemini(parameters))
    return found


def _in_every_form(parameters: Parameters) -> Iterator[Text]:
    if keywords := loosened_at_root(parameters.schema):
        yield Text(
            "Providers refuse {keywords} at the top of a schema, so models see one plain object. "
            "The precheck still uses the schema as written.",
            keywords=", ".join(keywords),
        )
    if parameters.aliases:
        yield Text(
            "Where Gemini or Anthropic refuses an argument's name, the model sees another, "
            "which is mapped back on the call: {names}.",
            names=", ".join(f"{name} → {alias}" for name, alias in parameters.aliases.items()),
        )


def _in_strict_mode(parameters: Parameters) -> Iterator[Text]:
    if parameters.strict is None:
        yield Text(
            "OpenAI's strict mode takes neither free-form objects nor very large schemas, so this "
            "skill is offered without it. The precheck is still strict."
        )
    elif lost := parameters.strict[1]:
        yield Text(
            "OpenAI's strict mode cannot express {keywords}. The precheck still enforces it.",
            keywords=", ".join(sorted(lost)),
        )


def _for_gemini(parameters: Parameters) -> Iterator[Text]:
    _, lost = parameters.gemini
    if "$ref" in lost:
        yield Text("Gemini takes no recursive or very deep schemas, so it sees only the outer levels.")
    if keywords := sorted(lost - {"$ref"}):
        yield Text(
            "Gemini cannot express {keywords}. The precheck still enforces it.",
            keywords=", ".join(keywords),
        )
