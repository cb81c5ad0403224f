"""The command `agent-skills-client`."""

import argparse
import sys
from pathlib import Path

from agent_skills_client.sync import Source, sync
from agent_skills_client.values import SkillsError


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="agent-skills-client")
    command = parser.add_subparsers(dest="command", required=True).add_parser(
        "sync",
        help="put an agent's SKILL.md folders into a folder",
        description="Put an agent's SKILL.md folders into a folder. The agent's key is read from AGENT_SKILLS_KEY.",
    )
    command.add_argument("folder", type=Path, help="for example .claude/skills")
    command.add_argument("--url", help="the server; AGENT_SKILLS_URL by default")
    command.add_argument("--user", default="", help="whose versions to get during a rollout")
    command.add_argument("--force", action="store_true", help="move your own files and edits aside, to a backup")
    options = parser.parse_args(arguments)
    try:
        with Source(options.url, user=options.user) as source:
            return _report(source, options.folder.expanduser(), options.force)
    except (SkillsError, OSError, ValueError) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. Run it again to finish.", file=sys.stderr)
        return 130


def _report(source: Source, folder: Path, force: bool) -> int:
    current = behind = 0
    for outcome in sync(source, folder, force):
        skipped = outcome.action == "skipped"
        if outcome.action != "unchanged":
            print(f"{outcome.action} {outcome.name}{outcome.detail}", file=sys.stderr if skipped else sys.stdout)
        behind += skipped
        current += outcome.action not in ("skipped", "removed")
    print(f"{current} up to date in {folder}" + (f", {behind} skipped." if behind else "."))
    return 2 if behind else 0


if __name__ == "__main__":
    sys.exit(main())
