"""What the commands need from a store. `remote.py` asks a server, and `console.management.local_store` the database."""

from typing import Any, Protocol

from skills_app.files.found import Files
from skills_app.files.trees import Tree

Answer = dict[str, Any]
"""A JSON object, in the shape in which the management API answers."""


class Failed(Exception):
    """A command could not do what it was asked."""

    def __init__(self, message: str, returncode: int = 1) -> None:
        super().__init__(message)
        self.returncode = returncode


class Store(Protocol):
    """In each method, `fields` are the fields of the matching operation of the management API."""

    name: str

    def import_files(self, tree: Tree | None, fields: dict[str, Any]) -> Answer:
        """Without a tree, it imports the tools of an MCP server."""

    def plan(self, tree: Tree, fields: dict[str, Any]) -> Answer: ...

    def apply(self, tree: Tree, fields: dict[str, Any]) -> Answer: ...

    def export(self, team: str) -> Files: ...

    def tested_skills(self) -> list[str]: ...

    def evaluate(self, skill: str, fields: dict[str, Any]) -> Answer:
        """Run an evaluation to its end, and return its `verdict` and the `lines` of its report."""

    def new_key(self, agent: str) -> str: ...
