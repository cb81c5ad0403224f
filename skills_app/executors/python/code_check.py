"""Finds what would stop a skill's code from running on this server. It parses the code, and never runs it."""

import ast
import importlib.util
import sys
from collections.abc import Iterator, Mapping

from skills_app.core.text import Text

ENTRY = "executor.py"


def check_code(files: Mapping[str, bytes]) -> list[Text]:
    """Syntax errors, missing packages and a missing `run`, in `executor.py` and the files that it imports."""
    if ENTRY not in files:
        return [Text("There is no executor.py.")]
    problems: list[Text] = []
    bundled = {path.partition("/")[0].removesuffix(".py") for path in files} | {"skills"}
    reached = [ENTRY]
    for path in reached:
        try:
            tree = ast.parse(files[path], path)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            problems.append(Text("{file} is not valid Python: {cause}", file=path, cause=str(error)))
            continue
        if path == ENTRY and "run" not in _names_bound(tree):
            problems.append(Text("executor.py has no function run(params)."))
        modules = list(_required_modules(tree, path))
        for package in sorted({module.partition(".")[0] for module in modules} - bundled):
            if package not in sys.modules and importlib.util.find_spec(package) is None:
                problems.append(Text("{file} imports {package}, which is not installed.", file=path, package=package))
        inside = {module.split(".")[1] for module in modules if module.startswith("skills.")}
        problems += [_outside(path, f"skills.{name}") for name in sorted(inside - bundled)]
        reached += sorted({found for module in modules for found in _paths(module) if found in files} - {*reached})
    return problems


def _outside(path: str, package: str) -> Text:
    return Text(
        "{file} imports {package}, which is not among the skill's files. "
        "Import a sibling by its own name, and move shared code to common/.",
        file=path,
        package=package,
    )


def _names_bound(tree: ast.Module) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                names.add(name)
            case ast.alias(name=name, asname=alias):
                names.add("run" if name == "*" else alias or name)
    return names


def _required_modules(tree: ast.Module, path: str) -> Iterator[str]:
    """The modules that the file always imports. One under `if`, or with a handler for ImportError, is optional."""
    pending: list[ast.AST] = [tree]
    while pending:
        match node := pending.pop():
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                start = ["skills", *path.split("/")[:-level]] if level else []
                parent = ".".join([*start, *filter(None, [module])])
                yield from (f"{parent}.{alias.name}" for alias in names)
            case ast.Try(handlers=handlers) if any(map(_catches_import_error, handlers)):
                pass
            case ast.If() | ast.expr():
                pass
            case _:
                pending.extend(ast.iter_child_nodes(node))


def _catches_import_error(handler: ast.ExceptHandler) -> bool:
    caught = ast.unparse(handler.type) if handler.type else "ImportError"
    return "ImportError" in caught or "ModuleNotFoundError" in caught


def _paths(module: str) -> Iterator[str]:
    parts = module.removeprefix("skills.").split(".")
    for length in range(1, len(parts) + 1):
        yield "/".join(parts[:length]) + ".py"
        yield "/".join(parts[:length]) + "/__init__.py"
