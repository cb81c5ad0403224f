"""The Chinese catalogue is complete and current. `make messages` brings it up to date."""

import shutil
import sys

import polib
import pytest

from tests.harness.server import ROOT

CATALOGUE = "console/locale/zh_Hans/LC_MESSAGES/django.po"


def translations(catalogue):
    return {(e.msgctxt, e.msgid): e.msgstr or e.msgstr_plural.get(0) for e in catalogue if not e.obsolete}


def test_every_message_is_translated():
    assert [entry.msgid for entry in polib.pofile(str(ROOT / CATALOGUE)) if not entry.translated()] == []


def test_the_compiled_catalogue_matches_its_source():
    source = ROOT / CATALOGUE

    assert translations(polib.mofile(str(source.with_suffix(".mo")))) == translations(polib.pofile(str(source)))


def test_the_catalogue_has_every_message_of_the_source(idle_server, tmp_path):
    if not shutil.which("xgettext"):
        pytest.skip("GNU gettext was not found.")
    for folder in ("console", "skills_app", "agents_app", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "manage.py", tmp_path)

    idle_server(command=[sys.executable, tmp_path / "manage.py"]).cli("makemessages", "--all", cwd=tmp_path)

    found, kept = (translations(polib.pofile(str(root / CATALOGUE))) for root in (tmp_path, ROOT))
    assert found.keys() - kept.keys() == set()
