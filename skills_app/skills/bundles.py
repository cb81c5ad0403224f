"""The files that come with a version."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from skills_app.core.values.user_files import Executable
from skills_app.models import Bundle, BundleFile


@dataclass(frozen=True)
class Files:
    contents: Mapping[str, bytes]
    is_code: bool = False
    """Lets the Python executor run the files. Only an actor with the right to add code may set it."""

    @cached_property
    def digest(self) -> str:
        whole = hashlib.sha256(b"code" if self.is_code else b"data")
        for path, content in sorted(self.contents.items()):
            whole.update(hashlib.sha256(path.encode()).digest() + hashlib.sha256(content).digest())
            whole.update(b"executable" if isinstance(content, Executable) else b"")
        return whole.hexdigest()


def store(files: Files) -> Bundle | None:
    """Versions that have the same files share one bundle."""
    if not files.contents:
        return None
    bundle, created = Bundle.objects.get_or_create(digest=files.digest, defaults={"is_code": files.is_code})
    if created:
        BundleFile.objects.bulk_create(
            BundleFile(bundle=bundle, path=path, content=content, executable=isinstance(content, Executable))
            for path, content in files.contents.items()
        )
    return bundle
