"""Sends thousands of requests to Django, from a process that stands for one more web worker of a server.

Without sockets and changes of thread, each request costs far less.
"""

import asyncio
import json

from asgiref.sync import sync_to_async
from django.test import Client

from agents_app import pipeline


def print_answers(visitors, requests, sought):
    """Prints, as JSON, what each visitor gets for each request, and which of the `sought` texts are in it."""

    def answers(cookies, headers):
        client = Client(
            enforce_csrf_checks=True, raise_request_exception=False, headers=headers | {"Host": "localhost"}
        )
        client.cookies.load(cookies)
        return [_summary(client.generic(method, target), sought) for method, target in requests]

    async def walk():
        async with pipeline.running():
            return {who: await sync_to_async(answers)(**credentials) for who, credentials in visitors.items()}

    print(json.dumps(asyncio.run(walk())))


def _summary(response, sought):
    content = b"".join(response)
    return {
        "status": response.status_code,
        "location": response.get("Location", ""),
        "shown": [text for text in sought if text.encode() in content],
        "crash": repr(response.exc_info[1]) if response.exc_info else "",
    }
