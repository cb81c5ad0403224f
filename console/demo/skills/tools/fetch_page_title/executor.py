import html
import re
import socket
from collections.abc import Callable
from typing import Any

import aiohttp
from addresses import is_public
from common.results import error

MAX_BYTES = 512 * 1024
TITLE = re.compile(r"<title(?:\s[^<>]*)?>([^<]*)", re.IGNORECASE)
META_CHARSET = re.compile(rb"""<meta\s[^<>]*charset=["']?([\w-]+)""", re.IGNORECASE)


class PrivateAddressError(Exception):
    pass


async def run(params: dict[str, Any]) -> dict[str, str]:
    return await fetch_title(params["url"], is_public)


async def fetch_title(url: str, allowed: Callable[[str], bool]) -> dict[str, str]:
    try:
        page = await download(url, allowed)
    except PrivateAddressError:
        return error("ADDRESS_NOT_PUBLIC", "Only pages on the public internet can be fetched.")
    except (aiohttp.ClientError, LookupError, ValueError) as problem:
        return error("FETCH_FAILED", f"The page could not be fetched: {problem}")
    if not (title := TITLE.search(page)):
        return error("NO_TITLE", "The page has no title.")
    return {"url": url, "title": " ".join(html.unescape(title[1]).split())}


async def download(url: str, allowed: Callable[[str], bool]) -> str:
    def open_socket(target: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = target
        if not allowed(address[0]):
            raise PrivateAddressError
        return socket.socket(family, kind, protocol)

    connector = aiohttp.TCPConnector(socket_factory=open_socket)
    async with (
        aiohttp.ClientSession(connector=connector, raise_for_status=True) as session,
        session.get(url, max_redirects=5) as response,
    ):
        body = bytearray()
        while len(body) < MAX_BYTES and (chunk := await response.content.readany()):
            body += chunk
        declared = meta[1].decode() if (meta := META_CHARSET.search(body)) else "utf-8"
        return body.decode(response.charset or declared, errors="replace")
