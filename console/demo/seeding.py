"""Putting the demo into the store. It adds what is missing, and never undoes an operator's change."""

from pathlib import Path
from typing import Any

import yaml
from django.db import transaction

from agents_app.agents import registry
from agents_app.models import Agent, AgentKey
from agents_app.releases import creating
from agents_app.sync import Options, run_import
from console.demo import releases
from console.demo.state import State
from skills_app import encryption
from skills_app.accounts.actor import Actor, Kind
from skills_app.connections import editing
from skills_app.files.trees import from_disk
from skills_app.models import AuditRecord, Connection, Skill
from skills_app.models.groups import Group
from skills_app.skills import groups

# A person's name cannot hold a space, so any audit record with this name was written by the demo.
ACTOR = Actor(Kind.COMMAND_LINE, "demo shop")
HERE = Path(__file__).parent
FOLDERS = HERE / "skills"
AGENTS = {
    "default_agent": "员工助手：库存、报销和文档。The staff assistant: stock, expenses and documents.",
    "customer_service_agent": "客服：订单、物流和退款。Customer service: orders, parcels and refunds.",
}
GROUP_KEYWORDS = {
    "orders": ["订单", "快递", "包裹", "order", "parcel"],
    "after_sales": ["退款", "退货", "refund"],
    "inventory": ["库存", "有货", "stock"],
    "office": ["报销", "expense"],
    "contracts": ["合同", "条款", "contract"],
    "tools": ["文件", "链接", "file", "link"],
}


def shop_token() -> str:
    return encryption.fingerprint("demo shop")


def seed(state: State, port: int) -> None:
    with transaction.atomic():
        if AuditRecord.objects.filter(actor=ACTOR.name).exists():
            _replace_lost_keys(state)
            _update_shop_port(port)
        elif _names_are_free():
            _create(state, port)
        else:
            state.keys = {}
        # Save before the commit. If the commit then fails, the next start replaces the keys that the store lacks.
        state.port = port
        state.save()


def _names_are_free() -> bool:
    """The demo's calls must never reach somebody's real skill, agent or connection of the same name."""
    skills = [skill["name"] for skill in _skills()] + [path.parent.name for path in FOLDERS.rglob("SKILL.md")]
    return not (
        Skill.objects.filter(name__in=skills).exists()
        or Agent.objects.filter(name__in=AGENTS).exists()
        or Connection.objects.filter(name__in=[each["name"] for each in _connections(0)]).exists()
    )


def _create(state: State, port: int) -> None:
    for name, description in AGENTS.items():
        _, state.keys[name] = registry.create_agent(ACTOR, name, {"description": description})
    for connection in _connections(port):
        editing.create_connection(ACTOR, connection)
    for definition in _skills():
        allowlist = definition.pop("allowlist")
        creating.create_skill(ACTOR, definition, allowlist=allowlist, label="1.0.0")
    run_import(ACTOR, from_disk(FOLDERS), Options())
    for name, keywords in GROUP_KEYWORDS.items():
        if not Group.objects.filter(name=name).exists():
            groups.save_group(ACTOR, name, {"keywords": keywords})
    releases.seed(ACTOR)


def _replace_lost_keys(state: State) -> None:
    """Make new keys if the store does not know the demo's, as after a restore. A revoked key stays revoked."""
    for name in AGENTS:
        if not AgentKey.objects.filter(digest=encryption.key_digest(state.keys.get(name, ""))).exists():
            state.keys[name] = registry.rotate_key(ACTOR, name, registry.MAX_OVERLAP_S)


def _update_shop_port(port: int) -> None:
    """Move the connections to the shop's new port, except one that somebody has pointed elsewhere."""
    for wanted in _connections(port):
        name, url = wanted["name"], wanted["url"]
        last_set = (AuditRecord.objects.filter(actor=ACTOR.name, target=name).latest("id").after or {}).get("url")
        if url != last_set and Connection.objects.filter(name=name, url=last_set).exists():
            editing.update_connection(ACTOR, name, {"url": url})


def _skills() -> list[dict[str, Any]]:
    return list(yaml.safe_load((HERE / "skills.yaml").read_bytes()))


def _connections(port: int) -> list[dict[str, Any]]:
    shop = {
        "name": "demo_shop",
        "url": f"http://127.0.0.1:{port}/api",
        "headers": {"Authorization": f"Bearer {shop_token()}"},
        "success": "status == 200 && body.code == 0",
        "result_path": "data",
        "error_path": "msg",
    }
    return [shop, {"name": "demo_model", "kind": "openai", "url": f"http://127.0.0.1:{port}/no-model"}]
