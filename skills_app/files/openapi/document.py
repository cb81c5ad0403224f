"""An OpenAPI document and the files that it refers to. Only files of the same import are read."""

import posixpath
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urljoin

from skills_app.core.errors import Invalid
from skills_app.core.schema.shapes import follow_pointer
from skills_app.core.schema.walk import as_schema, without
from skills_app.core.text import Text
from skills_app.files.documents import is_document, mapping, read_document
from skills_app.files.found import Files, at

_MAX_HOPS = 50
_SCHEMA_LISTS = ("/components/schemas", "/definitions")


class Document:
    """Each file's references are rewritten, as it is read, to `FILE#POINTER`. FILE is empty for the document itself."""

    def __init__(self, source: str, content: dict[str, Any], files: Files, encoding: str = "") -> None:
        self._source, self._files, self._encoding = source, files, encoding
        self._read: dict[str, Any] = {}
        self._faults: dict[str, Invalid] = {}
        self._named: dict[str, str] = {}
        """Where each `$id` and `$anchor` is."""
        self._located: dict[str, tuple[str, Any]] = {}
        self._knows_addresses = False
        self._definitions = as_schema(content.get("definitions")).keys() - files.keys()
        self.content: dict[str, Any] = self._add("", content)

    @property
    def files_used(self) -> set[str]:
        return {*self._read, *self._faults} - {""}

    @cached_property
    def components(self) -> dict[str, Any]:
        """The named schemas, by their references."""
        schemas = self.resolved(self.resolved(self.content.get("components"), "components").get("schemas"), "schemas")
        definitions = self.resolved(self.content.get("definitions"), "definitions")
        return {
            f"#{start}/{_step(name)}": schema
            for start, named in zip(_SCHEMA_LISTS, (schemas, definitions), strict=True)
            for name, schema in named.items()
        }

    def followed(self, value: Any) -> Any:
        """Any value, with a chain of references followed. Keys beside a `$ref` replace those of its target."""
        for _ in range(_MAX_HOPS):
            if not isinstance(value, dict) or not isinstance(value.get("$ref"), str):
                return value
            reference = value["$ref"]
            target = self.at(reference)
            value = {**target, **without(value, "$ref")} if isinstance(target, dict) else target
        raise _endless(reference)

    def resolved(self, value: Any, what: str) -> dict[str, Any]:
        return mapping(self.followed(value), what)

    def at(self, reference: str) -> Any:
        return self.locate(reference)[1]

    def locate(self, reference: str) -> tuple[str, Any]:
        """Where the target really is, and the target. A pointer may lead through other references on its way."""
        if reference not in self._located:
            self._located[reference] = self._locate(reference, 0)
        return self._located[reference]

    def _locate(self, reference: str, hops: int) -> tuple[str, Any]:
        if hops > _MAX_HOPS:
            raise _endless(reference)
        file, _, pointer = reference.partition("#")
        if "//" in file and f"{file}#" not in self._named:
            self._learn_addresses()
        if f"{file}#" in self._named:
            file, _, start = self._named[f"{file}#"].partition("#")
            pointer = start + pointer if pointer[:1] in ("", "/") else pointer
        value = self._file(file, reference)
        if pointer[:1] not in ("", "/"):
            pointer = self._named.get(f"{file}#{pointer}", f"#/{pointer}").partition("#")[2]
        steps = pointer.split("/")[1:] if pointer != "/" else []
        for index, step in enumerate(steps):
            try:
                value = follow_pointer(value, f"#/{step}")
            except LookupError:
                if not (isinstance(value, dict) and isinstance(value.get("$ref"), str)):
                    raise Invalid(Text("$ref {reference} points to nothing.", reference=reference)) from None
                return self._locate("/".join([value["$ref"], *steps[index:]]), hops + 1)
        return "/".join([f"{file}#", *steps]), value

    def _learn_addresses(self) -> None:
        """Another file of the import may call itself by a URL, with `$id` or `$self`."""
        if not self._knows_addresses:
            self._knows_addresses = True
            for file in self._files.keys() - {self._source}:
                with suppress(Invalid):
                    content = read_document(file, self._files[file], self._encoding) if is_document(file) else None
                    if address := _address(content):
                        self._named.setdefault(f"{address}#", f"{file}#")

    def _file(self, file: str, reference: str) -> Any:
        if file not in self._read and file not in self._faults:
            if "//" in file:
                raise Invalid(
                    Text("$ref {reference} is outside this document and is never fetched.", reference=reference)
                )
            if file not in self._files:
                message = Text("$ref {file} is not in this import. Import the whole folder, or a zip of it.", file=file)
                raise Invalid(message)
            content = self._files[file]
            try:
                self._add(file, read_document(file if is_document(file) else "", content, self._encoding))
            except Invalid as fault:
                self._faults[file] = Invalid(at(file, fault.message))
        if file in self._faults:
            raise Invalid(self._faults[file].message)
        return self._read[file]

    def _add(self, file: str, content: Any) -> Any:
        if address := _address(content):
            self._named.setdefault(f"{address}#", f"{file}#")
        self._read[file] = self._rewritten(content, f"{file}#", ())
        return self._read[file]

    def _rewritten(self, value: Any, place: str, around: tuple[tuple[str, dict[str, Any]], ...]) -> Any:
        """`around` holds the enclosing schemas that a reference may be relative to, outermost first."""
        if isinstance(value, list):
            return [self._rewritten(item, f"{place}/{index}", around) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        file = place.partition("#")[0]
        is_named = place.endswith("#") or place.rpartition("/")[0].endswith(_SCHEMA_LISTS)
        if is_named or not value.keys().isdisjoint(("$id", "$defs", "definitions", "$recursiveAnchor")):
            around = (*around, (place, value))
        node = {
            key: self._rewritten(item, f"{place}/{_step(key)}", around) if isinstance(item, dict | list) else item
            for key, item in value.items()
        }
        for keyword in ("$anchor", "$dynamicAnchor"):
            if isinstance(node.get(keyword), str):
                self._named[f"{file}#{node[keyword]}"] = place
        if isinstance(node.get("$id"), str):
            address = self._absolute(node["$id"], file, around[:-1]).partition("#")[0]
            if address not in ("", file):
                self._named.setdefault(f"{address}#", place)
        if isinstance(node.get("$recursiveRef"), str):
            anchors = [where for where, schema in around if schema.get("$recursiveAnchor") is True]
            node["$ref"] = anchors[-1] if anchors else around[-1][0] if around else place
        elif isinstance(written := node.get("$ref", node.get("$dynamicRef")), str):
            node["$ref"] = self._absolute(written, file, around)
        if "propertyName" in node and isinstance(node.get("defaultMapping"), str):
            node["defaultMapping"] = self._mapped(node["defaultMapping"], file, around)
        if "propertyName" in node and isinstance(node.get("mapping"), dict):
            node["mapping"] = {tag: self._mapped(str(name), file, around) for tag, name in node["mapping"].items()}
        return node

    def _absolute(self, written: str, file: str, around: tuple[tuple[str, dict[str, Any]], ...]) -> str:
        address, _, pointer = self._respelled(written.strip()).partition("#")
        if not address:
            # A schema that was pasted in whole still points at its own `$defs`.
            for place, schema in reversed(around):
                owns = pointer.startswith(("/$defs/", "/definitions/")) or "$id" in schema
                if owns and pointer[:1] in ("", "/") and _has(schema, pointer):
                    return place + pointer
            return f"{file}#{pointer}"
        base = next(filter(None, (_address(schema) for _, schema in reversed(around))), "")
        path = posixpath.normpath(
            posixpath.join(posixpath.dirname(file or self._source), unquote(address).replace("\\", "/"))
        )
        if "//" in address:
            path = address
        elif base and path not in self._files:
            path = _joined(base, address)
        return f"{'' if path == self._source else path}#{pointer}"

    def _respelled(self, written: str) -> str:
        """Swagger 2's generators write a definition's name as it is, slashes included, or write only the name."""
        name = written.removeprefix("#/definitions/")
        return f"#/definitions/{_step(name)}" if name in self._definitions else written

    def _mapped(self, written: str, file: str, around: tuple[tuple[str, dict[str, Any]], ...]) -> str:
        """A discriminator's mapping holds references, or the bare names of components."""
        if "/" in written or "#" in written or is_document(written):
            return self._absolute(written, file, around)
        return f"#/components/schemas/{written}"


def _address(node: Any) -> str:
    """The URL that a document or a schema calls its own."""
    written = node.get("$self", node.get("$id")) if isinstance(node, dict) else None
    return written.partition("#")[0] if isinstance(written, str) and "//" in written else ""


def _joined(base: str, address: str) -> str:
    try:
        return urljoin(base, address)
    except ValueError:
        return address


def _step(key: str) -> str:
    return key if key.isalnum() else key.replace("~", "~0").replace("/", "~1").replace("%", "%25")


def _has(schema: dict[str, Any], pointer: str) -> bool:
    try:
        follow_pointer(schema, f"#{pointer}")
    except LookupError:
        return False
    return True


def _endless(reference: str) -> Invalid:
    return Invalid(Text("$ref {reference} leads back to itself.", reference=reference))
