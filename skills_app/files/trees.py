"""A folder or a zip as the same thing: clean relative paths and their contents."""

import io
import os
import stat
import time
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath, PureWindowsPath

from skills_app.core.errors import Invalid, NotFound, TooLarge
from skills_app.core.text import Text
from skills_app.core.values.user_files import Executable, decoded, with_mode
from skills_app.files.found import Files, Note

MAX_UPLOAD_BYTES = 50 * 1024 * 1024
MAX_TREE_BYTES = 200 * 1024 * 1024
MAX_FILES = 100_000

BEFORE_ROLLOUT = "before-rollout"
"""Beside config.yaml: for each skill in a rollout, the version that everyone else gets."""
CASE_FILES = ("test-cases.jsonl", "test-cases.csv")

LITTER = frozenset(
    {"__macosx", "__pycache__", "node_modules", "thumbs.db", "desktop.ini", ".git", ".hg", ".svn", ".venv", "venv"}
)
_UTF8_NAME = 0x800
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError, OverflowError)


@dataclass
class Tree:
    """The files of an import.

    `name` is the root folder's, and `partial` means that its config names more skills too.
    """

    name: str
    files: Files = field(default_factory=dict)
    single_file: bool = False
    partial: bool = False
    warnings: list[Note] = field(default_factory=list)
    encoding: str = ""
    """The encoding of its text files, if the user stated one."""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values of the variables that its config.yaml names."""


def from_upload(name: str, content: bytes, encoding: str = "") -> Tree:
    if len(content) > MAX_UPLOAD_BYTES:
        raise too_large_upload()
    path = PureWindowsPath(name)
    if content.startswith(b"PK\x03\x04") or path.suffix.lower() == ".zip":
        return _unzipped(path.stem, content, encoding)
    return Tree("", {path.name: content}, single_file=True, encoding=encoding)


def too_large_upload() -> TooLarge:
    return TooLarge(Text("A file to import is at most {limit} MB.", limit=MAX_UPLOAD_BYTES >> 20))


def from_disk(path: Path, encoding: str = "") -> Tree:
    path = path.expanduser().resolve()
    try:
        if not path.is_file():
            return _folder(path, encoding)
        if path.name.lower() == "skill.md" and any(path.with_name(n).exists() for n in ("schema.json", "executor.py")):
            return _folder(path.parent, encoding)
        with path.open("rb") as file:
            tree = from_upload(path.name, file.read(MAX_UPLOAD_BYTES + 1), encoding)
    except OSError as error:
        raise NotFound(Text("Cannot read {path}: {cause}", path=error.filename, cause=error.strerror)) from None
    tree.name = tree.name or path.parent.name
    return tree


def zipped(files: Files) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path, time.localtime()[:6])
            entry.external_attr = (stat.S_IFREG | (0o755 if isinstance(content, Executable) else 0o644)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def is_config(path: str) -> bool:
    return path.rpartition("/")[2].lower() in ("config.yaml", "config.yml")


def root_of(path: Path) -> Path:
    """The folder that a tree's paths start from. For a `skills` folder or a part of one, that is the folder above."""
    library = _library_of(path)
    return library.parent if library else path


def _library_of(path: Path) -> Path | None:
    library = next((folder for folder in (path, *path.parents[:2]) if folder.name == "skills"), None)
    return None if (path / "skills").is_dir() else library


def _folder(path: Path, encoding: str) -> Tree:
    """Part of a `skills` folder is read with what surrounds it, so that it gives the same skills as the whole."""
    library = _library_of(path)
    if library is None:
        root, parts = path, [path]
    else:
        shared = [folder / "common" for folder in path.parents if folder.is_relative_to(library)]
        configs = [folder / name for folder in (library.parent, library) for name in ("config.yaml", "config.yml")]
        beside = [library.parent / name for name in (BEFORE_ROLLOUT, *CASE_FILES)] if path == library else []
        root, parts = library.parent, [path, *(part for part in [*shared, *configs, *beside] if part.exists())]
    tree = Tree(root.name, partial=path not in (root, library), encoding=encoding)
    size = 0
    for file in (file for part in parts for file in _walk(part, root, tree.warnings)):
        status = file.stat()
        size += status.st_size
        _check_totals(len(tree.files) + 1, size)
        content = with_mode(file.read_bytes(), bool(status.st_mode & stat.S_IXUSR))
        tree.files[_composed(file.relative_to(root).as_posix())] = content
    return tree


def _walk(path: Path, root: Path, warnings: list[Note]) -> Iterator[Path]:
    if path.is_symlink() and not (path.is_file() and path.resolve().is_relative_to(root)):
        reason = Text("A link to a folder, or to a file outside the import, is not followed.")
        warnings.append(Note(path.relative_to(root).as_posix(), reason))
    elif path.is_file():
        if not path.name.startswith("."):
            yield path
    elif path.is_dir() or not path.exists():
        for name in sorted(os.listdir(path)):
            if name.lower() not in LITTER:
                yield from _walk(path / name, root, warnings)


def _unzipped(name: str, content: bytes, encoding: str) -> Tree:
    try:
        with zipfile.ZipFile(io.BytesIO(content), metadata_encoding="latin-1") as archive:
            _decode_names(archive.infolist(), encoding)
            entries = {path: entry for entry in archive.infolist() if (path := _entry_path(entry))}
            _check_totals(len(entries), sum(entry.file_size for entry in entries.values()))
            files = {path: _entry_content(archive, entry) for path, entry in sorted(entries.items())}
    except _ZIP_FAULTS as error:
        raise Invalid(Text("The zip cannot be read: {cause}", cause=str(error))) from None
    return Tree(name, files, encoding=encoding)


def _decode_names(entries: list[zipfile.ZipInfo], encoding: str) -> None:
    """Decode the names of the entries that do not say that they are UTF-8.

    Windows writes those in its local encoding, and macOS in UTF-8. They are decoded together, since the encoding of a
    longer text is easier to recognise.
    """
    unmarked = [entry for entry in entries if not (entry.flag_bits & _UTF8_NAME or entry.orig_filename.isascii())]
    try:
        names = decoded("\n".join(entry.orig_filename for entry in unmarked).encode("latin-1"), encoding)
    except Invalid:
        message = Text("The names in the zip cannot be read. State their encoding, or zip it with UTF-8 names.")
        raise Invalid(message) from None
    for entry, name in zip(unmarked, names.split("\n") if unmarked else [], strict=True):
        entry.filename = name


def _entry_path(entry: zipfile.ZipInfo) -> str:
    """Empty for what is not worth reading: folders, links, hidden files and litter."""
    written = entry.filename.replace("\\", "/")
    path = PurePosixPath(_composed(written))
    if path.is_absolute() or ".." in path.parts or PureWindowsPath(written).drive:
        raise Invalid(Text("The zip's entry {name} would land outside its folder.", name=entry.filename))
    litter = path.name.startswith(".") or any(part.lower() in LITTER for part in path.parts)
    is_file = path.name and not written.endswith("/") and not stat.S_ISLNK(entry.external_attr >> 16)
    return str(path) if is_file and not litter else ""


def _entry_content(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    # Only deflate is inflated in bounded steps, so only there does the declared size limit the memory.
    if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Invalid(Text("The zip has a password or an unusual compression. Make a plain zip."))
    with archive.open(entry) as file:
        return with_mode(file.read(entry.file_size + 1), bool(entry.external_attr >> 16 & stat.S_IXUSR))


def _check_totals(files: int, size: int) -> None:
    if files > MAX_FILES or size > MAX_TREE_BYTES:
        raise TooLarge(
            Text("An import holds at most {files} files and {size} MB.", files=MAX_FILES, size=MAX_TREE_BYTES >> 20)
        )


def _composed(path: str) -> str:
    """The path in Unicode's composed form, since macOS stores é as two characters."""
    return unicodedata.normalize("NFC", path.encode(errors="replace").decode())
