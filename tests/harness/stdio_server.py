"""A stdio MCP server that misbehaves on request. It runs as a script, and needs only the standard library.

Each call is first noted in the file that JOURNAL_FILE names, so that a test can count how often it ran.
"""

import json
import os
import subprocess
import sys
import time

NO_SUCH_METHOD = {"code": -32601, "message": "Method not found"}
TOOLS = ("about", "echo", "crash", "quit_after", "hang", "flood", "spawn", "complain")


def run(tool, arguments, line):
    if journal := os.environ.get("JOURNAL_FILE"):
        with open(journal, "a") as file:
            print(tool, file=file)
    if tool == "echo":
        return line
    if tool in ("crash", "complain"):
        print(f"\x1b[31mno luck with {os.environ.get('API_TOKEN')}\x1b[0m", file=sys.stderr, flush=True)
    if tool == "crash":
        sys.exit(3)
    if tool == "hang":
        time.sleep(arguments.get("seconds", 600))
    if tool == "flood":
        return "x" * arguments["bytes"]
    about = {"pid": os.getpid(), "keeper": os.getppid(), "cwd": os.getcwd(), "env": dict(os.environ)}
    if tool == "spawn":
        deaf = ["sh", "-c", "trap '' TERM; sleep 600"]
        about["child"] = subprocess.Popen(deaf, start_new_session=arguments.get("detached", False)).pid
    return json.dumps(about)


def main():
    print("Starting up...", flush=True)
    greeted = False
    for line in sys.stdin:
        message = json.loads(line)
        method, params = message.get("method"), message.get("params", {})
        if method == "initialize" and "--only-current" in sys.argv:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": NO_SUCH_METHOD}), flush=True)
            continue
        if method == "server/discover" and "--only-current" in sys.argv:
            result = {"supportedVersions": ["2026-07-28"], "capabilities": {}, "ttlMs": 0, "cacheScope": "private"}
        elif method == "initialize":
            assert not greeted, "greeted twice"
            greeted, about = True, {"name": "scripted", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        elif method == "tools/list":
            result = {"tools": [{"name": t, "description": t, "inputSchema": {"type": "object"}} for t in TOOLS]}
        elif method == "tools/call":
            result = {"content": [{"type": "text", "text": run(params["name"], params.get("arguments", {}), line)}]}
        else:
            assert method == "ping" or method.startswith("notifications/"), f"unknown method {method}"
            result = {}
        if "id" in message:
            answer = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result | {"resultType": "complete"}})
            if params.get("name") == "echo":
                answer = answer[:-2] + ', "structuredContent": ' + line.strip() + "}}"
            print(answer, flush=True)
        if params.get("name") == "quit_after":
            time.sleep(0.3)
            return


if __name__ == "__main__":
    main()
