import hashlib
import itertools
import os
import time
from collections import defaultdict

# With no vowel and no digit, a name never spells a word or a number that a test looks for.
LETTERS = "bcdfghjklmnpqrtvwz"

_names_made = defaultdict(itertools.count)


def wait_until(condition, timeout=60, interval=0.2):
    """Poll until `condition()` is truthy, and return that value.

    The pauses grow up to `interval`, so a short wait ends at once and a long one leaves the CPU to the server.
    """
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < timeout, f"Still {value!r} after {timeout} s"
        time.sleep(min(interval, 0.01 + waited / 5))
    return value


def unique(prefix="name"):
    """A name that no other test uses. A test gets the same names in every run, alone or among others."""
    path, _, test = os.environ.get("PYTEST_CURRENT_TEST", "").partition("::")
    seed = f"{os.path.basename(path)}::{test}"
    digest = hashlib.sha256(f"{seed} {next(_names_made[seed])}".encode()).digest()
    return f"{prefix}_x" + "".join(LETTERS[byte % len(LETTERS)] for byte in digest[:8])
