"""How secrets are stored. One that we need again is sealed (encrypted). For a key or token, only a hash is kept."""

import hashlib
import hmac
import json
import os
import secrets
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings

from skills_app.core.budget import is_heavy
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.core.values import jsontext, pieces

_NONCE_BYTES = 12
_SORTING = json.JSONEncoder(sort_keys=True, default=str)


class WrongKey(Conflict):
    code = "WRONG_SECRET_KEY"
    action = Text(
        "Set AGENT_SKILLS_SECRET_KEY to the key that the store was made with. "
        "Without it, secrets must be entered again, and the files and unmasked results of earlier calls cannot be read."
    )


@cache
def _subkey(purpose: str) -> bytes:
    return hmac.digest(settings.SECRET_KEY.encode(), purpose.encode(), "sha256")


@cache
def _cipher() -> AESGCM:
    return AESGCM(_subkey("seal"))


def seal(value: Any) -> str:
    return pieces.to_base64(seal_bytes(jsontext.encode(value)))


def unseal(sealed: str) -> Any:
    return jsontext.reread(unseal_bytes(pieces.from_base64(sealed)))


def seal_bytes(content: bytes) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return b"".join((nonce, _cipher().encrypt(nonce, content, None)))  # Unlike `+`, it lets other threads run.


def unseal_bytes(sealed: bytes) -> bytes:
    try:
        return _cipher().decrypt(sealed[:_NONCE_BYTES], memoryview(sealed)[_NONCE_BYTES:], None)
    except InvalidTag:
        raise WrongKey(Text("This was encrypted with another secret key.")) from None


def fingerprint(text: str) -> str:
    """A hash made with the secret key, so that nobody without the key can test guesses against it."""
    data = text.encode(errors="surrogatepass")
    return hashlib.blake2b(data, key=_subkey("fingerprint"), digest_size=16).hexdigest()


def fingerprint_json(value: Any) -> str:
    return fingerprint(jsontext.exactly(_sorted_json, value))


def _sorted_json(value: Any) -> str:
    """`encode` is compiled and blocks all other threads, so a large value uses `iterencode`, which writes the same."""
    if not is_heavy(value):
        return _SORTING.encode(value)
    tokens = _SORTING.iterencode(value)
    return "".join(iter(lambda: "".join(islice(tokens, 10_000)), ""))


class NewKey(NamedTuple):
    secret: str
    digest: str
    prefix: str


def new_key(kind: str) -> NewKey:
    secret = f"{kind}_{secrets.token_urlsafe(32)}"
    return NewKey(secret, key_digest(secret), secret[: len(kind) + 7])


def key_digest(secret: str) -> str:
    """Keys are 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
