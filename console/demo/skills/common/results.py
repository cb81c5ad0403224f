"""Shared by the skills beside this folder: `from common.results import error`."""


def error(code: str, message: str) -> dict[str, str]:
    """A result of this shape makes the call `failed`, and the model reads the message."""
    return {"status": "error", "code": code, "message": message}
