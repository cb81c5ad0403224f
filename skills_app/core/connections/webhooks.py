"""The request that each kind of webhook expects, and how each says that it failed."""

import base64
import hmac
import html
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from skills_app.core.values import jsontext

SECRET_PREFIX = "whsec_"
# WeCom has the lowest limit of the four chat services.
_MAX_TEXT_BYTES = 2000
# The seconds between two posts. Slack allows one a second, Feishu 100 a minute, and the other two 20 a minute.
CHAT_GAP_S = {"slack": 1, "feishu": 1, "dingtalk": 4, "wecom": 4}
# The codes by which a service says "too fast", and the seconds for which it then refuses everything.
_PENALTIES_S = {"feishu": {"11232": 60}, "dingtalk": {"130101": 600, "410100": 600}, "wecom": {"45009": 60}}
_PENALTY_FOR_429_S = 60


@dataclass(frozen=True)
class Message:
    id: str
    payload: dict[str, Any]
    text: str


@dataclass(frozen=True)
class Request:
    url: str
    headers: dict[str, str]
    body: bytes


def build_request(format: str, url: str, secret: str, message: Message, now: int) -> Request:
    headers = {"Content-Type": "application/json; charset=utf-8"}
    if format == "json":
        body = jsontext.encode(message.payload | {"text": message.text})
        key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
        signature = _sign(key, f"{message.id}.{now}.".encode() + body)
        signed = {"webhook-id": message.id, "webhook-timestamp": str(now), "webhook-signature": f"v1,{signature}"}
        return Request(url, headers | signed, body)
    if format == "dingtalk" and secret:
        sign = _sign(secret.encode(), f"{now * 1000}\n{secret}".encode())
        url += ("&" if "?" in url else "?") + urlencode({"timestamp": now * 1000, "sign": sign})
    return Request(url, headers, jsontext.encode(_chat_body(format, message.text, secret, now)))


def fits_chat(text: str) -> bool:
    return len(_without_mentions(text)) <= _MAX_TEXT_BYTES


def _without_mentions(text: str) -> bytes:
    """Replace `<`, because chat services read angle brackets as a mention, and a name could ping a whole channel."""
    return text.replace("<", "＜").encode(errors="replace")


def _chat_body(format: str, text: str, secret: str, now: int) -> dict[str, Any]:
    text = _without_mentions(text)[:_MAX_TEXT_BYTES].decode(errors="ignore")
    if format == "slack":
        return {"text": html.escape(text, quote=False), "mrkdwn": False}
    if format != "feishu":
        return {"msgtype": "text", "text": {"content": text}}
    signed = {"timestamp": str(now), "sign": _sign(f"{now}\n{secret}".encode(), b"")} if secret else {}
    return {"msg_type": "text", "content": {"text": text}} | signed


def _sign(key: bytes, content: bytes) -> str:
    return base64.b64encode(hmac.digest(key, content, "sha256")).decode()


def refusal(format: str, status: int, body: bytes) -> str:
    """Why the message was refused, or empty. Feishu, DingTalk and WeCom report errors with HTTP 200."""
    if not 200 <= status < 300:
        return f"HTTP {status}"
    if format in ("json", "slack"):
        return ""
    try:
        answer = jsontext.loads(body)
        code = answer.get("errcode") or answer.get("code")
    except (ValueError, AttributeError):
        return f"HTTP {status}, but not the JSON that {format} answers with"
    return jsontext.storable(f"{code}: {answer.get('errmsg') or answer.get('msg')}"[:300]) if code else ""


def penalty_s(format: str, refusal: str) -> int:
    """How many seconds to wait after a refusal that came without `Retry-After`."""
    if refusal == "HTTP 429":
        return _PENALTY_FOR_429_S
    return _PENALTIES_S.get(format, {}).get(refusal.partition(":")[0], 0)
