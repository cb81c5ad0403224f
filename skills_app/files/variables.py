"""Variables in config.yaml: `${NAME}`, or `${NAME:-default}`. `$${` stands for the characters `${`."""

import re
from collections.abc import Mapping

from skills_app.core.errors import Invalid
from skills_app.core.text import Text

VARIABLES_HELP = "A JSON object with the value of each variable that config.yaml names."
_SPELLINGS = {"form": "${NAME}", "plain": "${", "escaped": "$${"}
_VARIABLE = re.compile(r"\$\$\{|\$\{(?:(?P<name>[A-Za-z_][A-Za-z0-9_]*)(?::-(?P<default>[^}]*))?\})?")
# A pull request must not be able to print the token that its plan runs with.
_OUR_OWN = "AGENT_SKILLS_"


def names_in(text: str) -> list[str]:
    return [match["name"] for match in _VARIABLE.finditer(text) if match["name"]]


def needed_by(text: str, environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that the text names. No others leave the machine that the command runs on."""
    return {name: environment[name] for name in names_in(text) if name in environment and not name.startswith(_OUR_OWN)}


def filled(text: str, variables: Mapping[str, str]) -> str:
    """An empty variable counts as unset, because that is how CI systems pass on a secret that they do not have."""

    def value_of(match: re.Match[str]) -> str:
        name = match["name"]
        if match[0] == "$${":
            return "${"
        if not name:
            raise Invalid(Text("Write a variable as {form}, and a plain {plain} as {escaped}.", **_SPELLINGS))
        if name.startswith(_OUR_OWN):
            raise Invalid(Text("{name} is one of this program's own settings. Use another variable.", name=name))
        if (value := variables.get(name) or match["default"]) is None:
            raise Invalid(Text("The variable {name} is not set.", name=name))
        return value

    return _VARIABLE.sub(value_of, text)


def escaped(text: str) -> str:
    return text.replace("${", "$${")
