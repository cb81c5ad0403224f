"""The example shop's backend: a small HTTP service with the habits of a real one.

It wraps every answer in `{"code", "msg", "data"}`, fails inside HTTP 200, uses terse field
names and returns more than a model needs. Its data is computed from the ids: customer C1007
owns the orders SO-1007, SO-2007 and SO-3007.
"""

import asyncio
import hmac
import uuid
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

CUSTOMERS = range(1001, 1201)
WAREHOUSES = {"1001": "华东仓", "1002": "华南仓", "1003": "华北仓"}
PRODUCTS = {
    "2000000000015": ("降噪耳机 Headphones", 899),
    "2000000000022": ("机械键盘 Keyboard", 429),
    "2000000000039": ("保温杯 Flask", 89),
    "2000000000046": ("台灯 Desk lamp", 159),
    "2000000000053": ("双肩包 Backpack", 259),
}
JOURNEYS = {
    "not_shipped": ["订单已确认"],
    "in_transit": ["订单已确认", "深圳市 已揽收", "杭州市 运输中"],
    "delivered": ["订单已确认", "深圳市 已揽收", "杭州市 运输中", "上海市 已签收"],
    "lost": ["订单已确认", "深圳市 已揽收", "承运商报告包裹丢失"],
}
REFUND_RULES = {
    "not_shipped": (0, "未发货，全额退款"),
    "in_transit": (12, "运输中，扣除运费 ¥12"),
    "delivered": (24, "已签收，扣除往返运费 ¥24"),
    "lost": (0, "包裹丢失，全额退款"),
}
# Tracking or refunding this order takes longer than the skills wait, to show what a timeout
# does to a query (failed) and to an action (unknown).
SLOW_ORDER = "SO-3013"
SLOW_SECONDS = 600


class ShopError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Order:
    id: str
    sku: str
    product: str
    amount: int
    track_status: str


def orders_of(customer: int) -> list[str]:
    return [f"SO-{customer + offset}" for offset in (0, 1000, 2000)]


OWNERS = {order: customer for customer in CUSTOMERS for order in orders_of(customer)}


def find_order(order_id: str, customer_id: str | None) -> Order:
    """Somebody else's order is answered like one that does not exist."""
    if order_id not in OWNERS or customer_id != f"C{OWNERS[order_id]}":
        raise ShopError(40401, "该客户没有这个订单 (this customer has no such order)")
    number = int(order_id.removeprefix("SO-"))
    turn = number + number // 1000
    sku = list(PRODUCTS)[turn % len(PRODUCTS)]
    return Order(order_id, sku, *PRODUCTS[sku], list(JOURNEYS)[turn % len(JOURNEYS)])


def answer(data: dict[str, Any]) -> web.Response:
    return web.json_response({"code": 0, "msg": "ok", "data": data})


def requested_order(request: web.Request) -> Order:
    return find_order(request.match_info["order_id"], request.query.get("customer_id"))


async def show_order(request: web.Request) -> web.Response:
    order = requested_order(request)
    return answer(
        {
            "order_id": order.id,
            "status": "completed" if order.track_status == "delivered" else "paid",
            "amount": order.amount,
            "items": [{"name": order.product, "qty": 1, "sku": order.sku, "bin": "A-07"}],
            "channel_src": "app_ios",
            "ops_tags": ["promo_q4", "batch_17"],
        }
    )


async def track_order(request: web.Request) -> web.Response:
    order = requested_order(request)
    if order.id == SLOW_ORDER:
        await asyncio.sleep(SLOW_SECONDS)
    return answer(
        {
            "order_id": order.id,
            "track_status": order.track_status,
            "track_list": JOURNEYS[order.track_status],
            "carrier_route": "SZX-HGH-SHA",
        }
    )


async def assess_refund(request: web.Request) -> web.Response:
    order = requested_order(request)
    if (rule := REFUND_RULES.get(request.query.get("track_status", ""))) is None:
        raise ShopError(40001, "未知的物流状态 (unknown tracking status)")
    deduction, reason = rule
    return answer({"order_id": order.id, "refundable": order.amount - deduction, "rule": reason})


async def create_refund(request: web.Request) -> web.Response:
    body = await request.json()
    order = find_order(request.match_info["order_id"], body.get("customer_id"))
    if body["amount"] > order.amount:
        raise ShopError(42201, "退款金额超过订单金额 (the refund exceeds the order)")
    if order.id == SLOW_ORDER:
        await asyncio.sleep(SLOW_SECONDS)
    return answer({"refund_id": receipt("RF"), "order_id": order.id, "amount": body["amount"]})


async def show_stock(request: web.Request) -> web.Response:
    warehouse, sku = request.match_info["warehouse_id"], request.match_info["sku_code"]
    if warehouse not in WAREHOUSES:
        raise ShopError(40402, "仓库不存在 (no such warehouse)")
    if sku not in PRODUCTS:
        raise ShopError(40403, "商品不存在 (no such product)")
    stock = int(warehouse) * int(sku) % 480
    return answer({"wh": WAREHOUSES[warehouse], "nm": PRODUCTS[sku][0], "st": stock, "lck": 0})


async def create_expense(request: web.Request) -> web.Response:
    body = await request.json()
    return answer({"expense_id": receipt("EX"), "state": "submitted", "amount": body["amount"]})


async def no_model(request: web.Request) -> web.Response:
    message = "No model is connected yet. Give the connection demo_model your provider's URL and key."
    return web.json_response({"error": {"message": message}}, status=404)


def receipt(prefix: str) -> str:
    return f"{prefix}-{uuid.uuid4().hex[:8].upper()}"


def application(token: str) -> web.Application:
    @web.middleware
    async def envelope(request: web.Request, handler: Handler) -> web.StreamResponse:
        sent = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(sent, f"Bearer {token}".encode()):
            return web.json_response({"code": 40100, "msg": "Wrong token"}, status=401)
        try:
            return await handler(request)
        except ShopError as error:
            return web.json_response({"code": error.code, "msg": str(error), "data": None})

    api = web.Application(middlewares=[envelope])
    api.add_routes(
        [
            web.get("/orders/{order_id}", show_order),
            web.get("/orders/{order_id}/tracking", track_order),
            web.get("/orders/{order_id}/refund-quote", assess_refund),
            web.post("/orders/{order_id}/refunds", create_refund),
            web.get("/warehouses/{warehouse_id}/stock/{sku_code}", show_stock),
            web.post("/expenses", create_expense),
        ]
    )
    shop = web.Application()
    shop.add_subapp("/api", api)
    shop.router.add_route("*", "/no-model/{rest:.*}", no_model)
    return shop
