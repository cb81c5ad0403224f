"""An example shop with its skills, its agents and their calls, for `agent-skills serve --demo`."""

from console.demo.state import State, wait_until_ready


def banner(url: str) -> str:
    """A first call to try. Waits until the demo's process has made that call possible."""
    if not wait_until_ready(60):
        return "The demo shop has not started; the messages above say why."
    if not (key := State.load().keys.get("customer_service_agent")):
        return (
            "The demo was not added: this store already uses some of its names. Set AGENT_SKILLS_HOME to a new folder."
        )
    return (
        "The demo shop is open. Call a skill as its customer service agent:\n\n"
        f"  curl {url}/runtime/v1/calls \\\n"
        f"    -H 'Authorization: Bearer {key}' -H 'Content-Type: application/json' \\\n"
        """    -d '{"skill": "order_query", "arguments": {"order_id": "SO-1001"}, "user": "C1001"}'"""
    )
