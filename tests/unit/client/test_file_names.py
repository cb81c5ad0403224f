"""The names that `sync` refuses to write on Windows."""

import pytest

from agent_skills_client.sync.source import is_special_on_windows


@pytest.mark.parametrize("name", ["NUL", "con.txt", "Aux .tar.gz", "COM1", "lpt².md", "CONOUT$", "c:x", "a.", "a "])
def test_a_device_a_drive_or_a_name_that_would_change_is_special(name):
    assert is_special_on_windows(name)


@pytest.mark.parametrize("name", ["SKILL.md", "console.py", "null", "COM10", "my.con", ".env"])
def test_other_names_are_not(name):
    assert not is_special_on_windows(name)
