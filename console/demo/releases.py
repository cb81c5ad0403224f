"""The demo's test cases, a healthy rollout, and a broken one for the guard to end."""

from agents_app.evaluations.cases import create_case
from agents_app.releases import rollouts
from skills_app.accounts.actor import Actor
from skills_app.skills.editing import create_version

AGENT = "customer_service_agent"
SKILL = "warehouse_inventory"
DESCRIPTION = (
    "当用户询问某个商品是否有货、还剩多少或何时缺货时，用于查询一个仓库里该商品的实时库存。 "
    "Use when the user asks whether a product is in stock at a warehouse, or how many are left."
)
BROKEN_SKILL = "refund_rule_engine"
# The shop has no such path.
BROKEN_EXECUTOR = {"type": "http", "connection": "demo_shop", "method": "GET", "path": "/orders/{order_id}/quote"}
ORDER = {"order_id": "SO-1001"}
CASES = [
    ("华东仓的降噪耳机还有货吗？", SKILL, None),
    ("1002 仓的 2000000000015 还剩多少？", SKILL, {"warehouse_id": "1002", "sku_code": "2000000000015"}),
    ("华北仓键盘还剩多少", SKILL, None),
    ("Is 2000000000015 in stock at warehouse 1001?", SKILL, {"warehouse_id": "1001", "sku_code": "2000000000015"}),
    ("How many are left in the south?", SKILL, None),
    ("订单 SO-1001 现在什么状态？", "order_query", ORDER),
    ("What is the status of my order SO-1001?", "order_query", ORDER),
    ("SO-1001 的快递到哪了？", "logistics_track", ORDER),
    ("Where is the parcel for SO-1001?", "logistics_track", ORDER),
    ("Please refund 89 yuan for SO-1001, it arrived damaged.", "refund_create", ORDER | {"amount": 89}),
    ("你好！", None, None),
    ("Thanks, that is all.", None, None),
]


def seed(actor: Actor) -> None:
    for message, skill, arguments in CASES:
        create_case(actor, {"message": message, "skill": skill, "arguments": arguments, "agent": AGENT})
    version = create_version(actor, SKILL, {"description": DESCRIPTION}, note="Also answers “how many are left”")
    rollouts.set_rollout(actor, SKILL, {"version": version.number, "percent": 30})
    broken = create_version(actor, BROKEN_SKILL, {"executor": BROKEN_EXECUTOR}, note="Moves to a shorter path")
    rollouts.set_rollout(actor, BROKEN_SKILL, {"version": broken.number, "percent": 50})
