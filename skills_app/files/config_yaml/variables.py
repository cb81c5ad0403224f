"""Variables in config.yaml: `${NAME}`, or `${NAME:-default}`. `$${` stands for the characters `${`."""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, count
from typing import Any

from skills_app.core.errors import Invalid
from skills_app.core.text import Text

VARIABLES_HELP = "A JSON object with the value of each variable that config.yaml names."
_SPELLINGS = {"form": "${NAME}", "plain": "${", "escaped": "$${"}
_NAME = "[A-Za-z_][A-Za-z0-9_]*"
# A malformed variable matches with no `name`. One whose default is never closed takes the rest of the text, so that
# the rest is not searched again for each such variable in it.
_VARIABLE = re.compile(r"\$\$\{|\$\{(?:(?P<name>" + _NAME + r")(?::-(?P<default>[^}]*))?\}|" + _NAME + r":-[^}]*)?")
# A pull request must not be able to print the token that its plan runs with.
_OUR_OWN = "AGENT_SKILLS_"


def names_in(text: str) -> list[str]:
    return [match["name"] for match in _VARIABLE.finditer(text) if match["name"]]


def needed_by(text: str, environment: Mapping[str, str]) -> dict[str, str]:
    """The values of the variables that the text names. Only these are sent to the server."""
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


def escaped(value: Any) -> Any:
    """Escape each `${` in a JSON value, so that `filled` gives back the original text."""
    if isinstance(value, dict):
        return {key: escaped(each) for key, each in value.items()}
    if isinstance(value, list):
        return [escaped(each) for each in value]
    return value.replace("${", "$${") if isinstance(value, str) else value


def is_template(text: str) -> bool:
    """Whether its value comes from a variable, with no default written beside it."""
    return bool(names_in(text)) and not any(match["default"] for match in _VARIABLE.finditer(text))


def name_for(path: Sequence[str], taken: Collection[str] = ()) -> str:
    """A variable for a connection's field: ERP_URL for (erp, url), or ERP_X_API_KEY for (erp, headers, X-Api-Key)."""
    words = [step for index, step in enumerate(path) if index != 1 or step not in ("headers", "env")]
    if not words[0].isascii() or not words[0][0].isalpha() or re.match(r"(?i)agent.skills", words[0]):
        words.insert(0, f"C{hashlib.sha256(words[0].encode()).hexdigest()[:4]}")
    name = "_".join(re.findall(r"[A-Z0-9]+", " ".join(words).upper()))
    return next(each for each in chain([name], (f"{name}_{number}" for number in count(2))) if each not in taken)
