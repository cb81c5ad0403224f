"""The files in a result: images, audio, downloads, and the resources and links of an MCP tool."""

import hashlib
import mimetypes
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any, Literal

from msgspec import Struct, structs

from skills_app.core.values.jsontext import storable

MAX_FILES = 100
MAX_NAME_CHARS = 200
UNKNOWN_TYPE = "application/octet-stream"
FILE_ID = re.compile(r"file:[0-9a-f]{32}")
NEVER_TEXT = re.compile(r"\s*(image/(?!svg)|audio/|video/|application/(pdf|g?zip|x-tar|.*protobuf|vnd\.openxml))")
"""Matches the media types whose content cannot be written as text."""

# Models read images only up to this size. One that is larger makes the provider refuse the whole request.
MAX_IMAGE_BYTES = 3_750_000
MAX_IMAGE_PIXELS = 8000

_MEDIA_TYPE = re.compile(r"[a-z0-9][\w!#$&^.+-]{0,126}/[a-z0-9][\w!#$&^.+-]{0,126}", re.ASCII)
_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
    "audio/wav": re.compile(rb"RIFF.{4}WAVE", re.DOTALL),
    "audio/mpeg": re.compile(rb"ID3[\x02-\x04]|\xff[\xf2\xf3\xfa\xfb]"),
    "audio/ogg": re.compile(rb"OggS\x00"),
    "audio/flac": re.compile(rb"fLaC"),
    "application/pdf": re.compile(rb"%PDF-"),
}
_EXTENSIONS = {"image/webp": ".webp", "audio/wav": ".wav", "audio/ogg": ".ogg", "audio/flac": ".flac"}
_NOT_IN_A_NAME = re.compile(r"[\x00-\x1f\x7f\u202a-\u202e\u2066-\u2069]")

Kind = Literal["image", "audio", "binary", "text", "link", "block", "meta"]
TEXTS: tuple[Kind, ...] = ("text", "block")
"""The kinds of file whose text also appears in the result itself."""
DOWNLOADS: tuple[Kind, ...] = ("image", "audio", "binary", "text")
"""The kinds that are listed in `files`. The others are kept only to rebuild an MCP tool's result for MCP clients."""


class File(Struct, frozen=True, omit_defaults=True):
    kind: Kind
    """Decides how the file is sent to an MCP client.

    `text` is sent as a text resource, `block` as a text block, and `meta` as the result's `_meta`.
    """
    type: str
    name: str
    size: int
    id: str
    """A digest of the content. A later call can pass this id as an argument to upload the file."""
    content: bytes = b""
    uri: str = ""
    details: dict[str, Any] = {}
    """The other fields of the MCP block that it came in, such as `annotations`."""

    def described(self) -> dict[str, Any]:
        """The description that takes the file's place in a result."""
        return {"content_type": self.type, "bytes": self.size, "name": self.name, "id": self.id}

    @property
    def image_type(self) -> str | None:
        """The media type that its first bytes show, if it is an image that models can read. Otherwise None."""
        true_type = recognised(self.content)
        if not true_type.startswith("image/") or self.size > MAX_IMAGE_BYTES:
            return None
        # An image can be small in bytes and still have too many pixels. That is usually a PNG screenshot of a whole
        # page.
        sides = (self.content[16:20], self.content[20:24]) if true_type == "image/png" else ()
        return None if any(int.from_bytes(side) > MAX_IMAGE_PIXELS for side in sides) else true_type


def new_file(content: bytes, stated_type: str = "", name: str = "", kind: Kind | None = None, **rest: Any) -> File:
    """Make a file. Its type and name come from another system, so they are cleaned, and guessed if they are missing."""
    name = storable(_NOT_IN_A_NAME.sub("", re.split(r"[/\\]", name)[-1])).strip(". ")[-MAX_NAME_CHARS:]
    media_type, true_type = stated_type.partition(";")[0].strip().lower(), recognised(content)
    if not _MEDIA_TYPE.fullmatch(media_type) or media_type == UNKNOWN_TYPE:
        media_type = true_type or type_by_name(name) or ("text/plain" if kind == "text" else UNKNOWN_TYPE)
    if kind is None:
        media_type = true_type or media_type
        kind = "image" if true_type.startswith("image/") else "audio" if media_type.startswith("audio/") else "binary"
    name = name or (kind if kind in ("image", "audio") else "file") + extension_of(media_type)
    return File(
        kind, media_type, name, len(content), f"file:{hashlib.sha256(content).hexdigest()[:32]}", content, **rest
    )


def with_text(file: File, mask: Callable[[Any], Any]) -> File:
    """The file with `mask` applied to its name, URI and details, and to its content if that is text."""
    content = mask(file.content.decode()).encode() if file.kind in TEXTS else file.content
    told = {"name": mask(file.name), "uri": mask(file.uri), "details": mask(file.details)}
    return structs.replace(file, content=content, size=len(content), **told)


def recognised(content: bytes) -> str:
    """The media type that the first bytes show, or empty."""
    return next((media_type for media_type, start in _SIGNATURES.items() if start.match(content)), "")


def playable_type(content: bytes) -> str:
    """Its type if it is a picture or a sound, which a browser shows without running anything. Otherwise empty."""
    return media_type if (media_type := recognised(content)).startswith(("image/", "audio/")) else ""


def type_by_name(name: str) -> str | None:
    return mimetypes.types_map.get(PurePosixPath(name).suffix.lower())


def extension_of(media_type: str) -> str:
    return _EXTENSIONS.get(media_type) or mimetypes.guess_extension(media_type) or ""
