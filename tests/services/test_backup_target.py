"""`backup` replaces only an older backup, and `restore` reads only a backup."""

from zipfile import ZipFile

import pytest
from django.core.management import CommandError

from console.server.backups import backup, restore


def zipped(path, name):
    with ZipFile(path, "w") as archive:
        archive.writestr(name, "{}")


def with_password(path):
    zipped(path, "manifest.json")
    content = bytearray(path.read_bytes())
    content[content.index(b"PK\x01\x02") + 8] |= 1  # The flag that marks the entry as encrypted.
    path.write_bytes(content)


@pytest.mark.parametrize(
    "make",
    [
        lambda path: path.write_text("the secret key"),
        lambda path: zipped(path, "SKILL.md"),
        lambda path: zipped(path, "manifest.json"),
        with_password,
    ],
    ids=["text", "another zip", "another manifest", "a zip with a password"],
)
def test_another_file_is_left_alone(tmp_path, make):
    make(path := tmp_path / "file")
    before = path.read_bytes()
    with pytest.raises(CommandError, match="is not a backup"):
        backup.write(path)
    assert path.read_bytes() == before
    with pytest.raises(CommandError, match="is damaged, or is not a backup"), restore.opened(path):
        pass


def test_an_empty_file_and_an_older_backup_are_replaced(tmp_path):
    (path := tmp_path / "store.zip").touch()
    made = []
    for _ in range(2):
        backup.write(path)
        with ZipFile(path) as archive:
            made.append(backup.read_manifest(archive).made_at)
    assert made[0] < made[1]
