import secrets
import time


def wait_until(condition, timeout=60, interval=0.05):
    """Poll until `condition()` is truthy, and return that value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still {value!r} after {timeout} s"
        time.sleep(interval)
    return value


def unique(prefix="name"):
    """A name that no other test on the shared server uses."""
    return f"{prefix}_{secrets.token_hex(4)}"
