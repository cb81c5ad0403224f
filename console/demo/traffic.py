"""Scripted conversations that fill the demo's log with real calls through the runtime API.

They make the mistakes that models make, so that the log has repairs, rejections, questions for
the user, approvals and timeouts to look at.
"""

import asyncio
import json
import random
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from console.demo import shop

OPENING_CONVERSATIONS = 60
CUSTOMERS_AT_THE_BROKEN_CANDIDATE = 24
MAX_CONVERSATIONS = 1500
PAUSE_SECONDS = 5.0


@dataclass
class Conversation:
    http: aiohttp.ClientSession
    keys: dict[str, str]
    chance: random.Random
    customer: int
    agent: str = "customer_service_agent"
    id: str = field(default_factory=lambda: f"chat-{uuid.uuid4().hex[:8]}")

    @property
    def user(self) -> str:
        return f"C{self.customer}"

    def order(self) -> shop.Order:
        orders = [order for order in shop.orders_of(self.customer) if order != shop.SLOW_ORDER]
        return shop.find_order(self.chance.choice(orders), self.user)

    def sometimes(self, share: float) -> bool:
        return self.chance.random() < share

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.keys[self.agent]}"}

    async def call(self, skill: str, message: str, **arguments: Any) -> dict[str, Any]:
        """As in a real agent's turn: fetch the skills, and call one only if it is on offer."""
        async with self.http.get("/runtime/v1/tools", params={"user": self.user}, headers=self.headers) as response:
            if skill not in (await response.json()).get("versions", ()):
                return {}
        return await self.post(
            "calls",
            skill=skill,
            arguments=json.dumps(arguments),
            message=message,
            user=self.user,
            conversation=self.id,
        )

    async def post(self, path: str, **body: Any) -> dict[str, Any]:
        async with self.http.post(f"/runtime/v1/{path}", json=body, headers=self.headers) as response:
            answer: dict[str, Any] = await response.json()
            return answer


async def ask_about_order(chat: Conversation) -> None:
    order = chat.order().id
    message = chat.chance.choice([f"订单 {order} 现在什么状态？", f"What is the status of {order}?"])
    await chat.call("order_query", message, order_id=order)
    if chat.sometimes(0.6):
        message = chat.chance.choice(["快递到哪了？", "Where is my parcel?"])
        await chat.call("logistics_track", message, order_id=order)


async def mistype_an_order(chat: Conversation) -> None:
    """The precheck rejects the first call, and the second corrects it."""
    order = chat.order().id
    for order_id in (order.removeprefix("SO-"), order):
        await chat.call("order_query", f"What is the status of {order}?", order_id=order_id)


async def check_stock(chat: Conversation) -> None:
    """It makes only mistakes that the precheck repairs.

    Many rejections could make the guard end the healthy rollout.
    """
    chat.agent = "default_agent"
    warehouse, place = chat.chance.choice(list(shop.WAREHOUSES.items()))
    sku, (product, _) = chat.chance.choice(list(shop.PRODUCTS.items()))
    message = f"{place}的{product.split()[0]}还有货吗？"
    sent = int(warehouse) if chat.sometimes(0.25) else warehouse
    await chat.call("warehouse_inventory", message, warehouse_id=sent, sku_code=sku)


async def assess_refund(chat: Conversation) -> None:
    order = chat.order().id
    await chat.call("after_sales_refund_assess", f"{order} 能退多少钱？", order_id=order)


async def meet_the_broken_candidate(chat: Conversation) -> None:
    """Half of these customers get the candidate of the refund rules. The live version rescues each of their calls."""
    for customer in shop.CUSTOMERS[:CUSTOMERS_AT_THE_BROKEN_CANDIDATE]:
        await assess_refund(Conversation(chat.http, chat.keys, chat.chance, customer))


async def refund(chat: Conversation, order: shop.Order, amount: int) -> None:
    message = f"Please refund {order.id}, it arrived damaged."
    await chat.call("order_query", message, order_id=order.id)
    await chat.call("refund_create", message, order_id=order.id, amount=amount, reason="damaged")


async def refund_a_little(chat: Conversation) -> None:
    await refund(chat, chat.order(), 20)


async def refund_in_full(chat: Conversation) -> None:
    """Large enough to wait for an operator in the approvals inbox."""
    orders = [shop.find_order(order, chat.user) for order in shop.orders_of(chat.customer)]
    dearest = max(orders, key=lambda order: order.amount)
    await refund(chat, dearest, dearest.amount)


async def meet_the_slow_order(chat: Conversation) -> None:
    """A workflow that fails at its second step, then an action whose outcome is unknown."""
    order = shop.SLOW_ORDER
    chat.customer = shop.OWNERS[order]
    await chat.call("after_sales_refund_assess", f"{order} 能退多少钱？", order_id=order)
    await refund(chat, shop.find_order(order, chat.user), 20)


async def draft_expense(chat: Conversation) -> dict[str, Any]:
    chat.agent = "default_agent"
    await chat.call("expense_create", "帮我报销上周的差旅费", expense_type="travel")
    amount = chat.chance.randrange(200, 2000, 10)
    claim = {"expense_type": "travel", "amount": str(amount), "department": "销售部"}
    return await chat.call("expense_create", f"销售部，{amount} 元", **claim)


async def file_expense(chat: Conversation) -> None:
    held = await draft_expense(chat)
    if held.get("status") == "awaiting_confirmation":
        path = f"calls/{held['call_id']}/confirm"
        await chat.post(path, approve=chat.sometimes(0.85), user=chat.user)


async def open_order_page(chat: Conversation) -> None:
    order = chat.order().id
    ready = await chat.call("open_order_page", f"Show me {order}.", order_id=order)
    if ready.get("status") == "ready":
        await chat.post(f"calls/{ready['call_id']}/result", result={"opened": f"/orders/{order}"})


async def count_words(chat: Conversation) -> None:
    chat.agent = "default_agent"
    message = "退货政策里哪些词出现得最多？"
    read = await chat.call("read_file", message, file_path="returns.txt")
    match read:
        case {"status": "ok", "result": {"content": text}}:
            await chat.call("analyze_text", message, text=text)


Script = Callable[[Conversation], Awaitable[object]]

EVERYDAY: dict[Script, int] = {
    ask_about_order: 30,
    mistype_an_order: 5,
    check_stock: 40,
    assess_refund: 8,
    refund_a_little: 6,
    file_expense: 4,
    open_order_page: 4,
    count_words: 3,
}
# These leave work for an operator, so each start plays them only once.
ONCE: list[Script] = [refund_in_full, draft_expense, meet_the_slow_order]


async def play(url: str, keys: dict[str, str]) -> None:
    """Plays an opening burst, then one conversation every few seconds, then stops."""
    if not keys:
        return
    chance = random.Random()
    everyday = chance.choices(list(EVERYDAY), list(EVERYDAY.values()), k=MAX_CONVERSATIONS)
    scripts = [meet_the_broken_candidate, *EVERYDAY, *everyday[:OPENING_CONVERSATIONS], *ONCE]
    opening = len(scripts)
    async with aiohttp.ClientSession(url) as http:
        await _server_ready(http)
        for played, script in enumerate(scripts + everyday[OPENING_CONVERSATIONS:]):
            if played >= opening:
                await asyncio.sleep(PAUSE_SECONDS)
            try:
                await script(Conversation(http, keys, chance, chance.choice(shop.CUSTOMERS)))
            except (aiohttp.ClientError, TimeoutError):
                await asyncio.sleep(PAUSE_SECONDS)  # The server is restarting.


async def _server_ready(http: aiohttp.ClientSession) -> None:
    while True:
        with suppress(aiohttp.ClientError, TimeoutError):
            async with http.get("/readyz") as response:
                if response.ok:
                    return
        await asyncio.sleep(0.2)
