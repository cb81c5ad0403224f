"""Which field names hold credentials."""

import re
from functools import lru_cache

# Only a name's ending counts, so `max_tokens` and `password_policy` are not secrets.
_ENDINGS = (
    *("password", "passwords", "passwd", "pwd", "passphrase", "passcode", "passwordconfirmation"),
    *("secret", "secrets", "token", "credential", "credentials", "authorization", "cookie", "cookies"),
    *("apikey", "apikeys", "appkey", "accesskey", "secretkey", "privatekey", "sessionkey", "signingkey"),
    *("密码", "口令", "密钥", "秘钥", "私钥", "令牌"),
)
_CURSORS = ("pagetoken", "nexttoken", "continuationtoken", "paginationtoken")
_PUNCTUATION = re.compile(r"[\W_]+")

# Lower-case text without any of these has no secret name in it.
HINTS = ("pass", "pwd", "secret", "token", "credential", "authorization", "cookie", "key", "密", "钥", "令")
_NOT_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha())
_LATIN_HINTS = [hint for hint in HINTS if hint.isascii()]
_CHINESE_HINT = re.compile("|".join(hint for hint in HINTS if not hint.isascii()))


def may_name_a_secret(text: str) -> bool:
    """False only if the text has no secret name, however that is punctuated. It does not read escapes."""
    letters = text.lower().encode("ascii", "ignore").translate(None, _NOT_LETTERS).decode()
    return any(map(letters.__contains__, _LATIN_HINTS)) or bool(not text.isascii() and _CHINESE_HINT.search(text))


def plain(name: str) -> str:
    """The name without case and punctuation, so that `X-Api-Key`, `x_api_key` and `xApiKey` are the same."""
    return _PUNCTUATION.sub("", name).lower()


def classify(name: str) -> tuple[str, bool]:
    """The `plain` form of a field's name, and whether a field of that name holds a secret."""
    return _remembered(name) if len(name) <= 100 else _classify(name)


def _classify(name: str) -> tuple[str, bool]:
    bare = plain(name)
    return bare, bare.rstrip("0123456789").endswith(_ENDINGS) and not bare.endswith(_CURSORS)


_remembered = lru_cache(maxsize=16_384)(_classify)
