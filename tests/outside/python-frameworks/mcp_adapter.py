"""LangChain's own MCP adapter. The arguments are the address, the agent's key, and the user's answers in order."""

import asyncio
import sys

from fastmcp import Client
from langchain.agents import create_agent
from langchain.mcp import MCPAdapter
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command


async def main(url, key, *answers):
    async with MCPAdapter(Client(url, auth=key)) as adapter:
        agent = create_agent("openai:scripted", await adapter.list_tools(), checkpointer=InMemorySaver())
        thread = {"configurable": {"thread_id": "1"}}
        result = await agent.ainvoke({"messages": "Go."}, thread)
        for action in answers:
            [question] = result["__interrupt__"][0].value["requests"]
            result = await agent.ainvoke(Command(resume={"responses": {question["key"]: {"action": action}}}), thread)


asyncio.run(main(*sys.argv[1:]))
