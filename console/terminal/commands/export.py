import re
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from console.terminal.output import counted
from console.terminal.store import Failed, Store
from skills_app.core.values.user_files import Executable
from skills_app.files.config_yaml import variables
from skills_app.files.trees import BEFORE_ROLLOUT, CASE_FILES

HELP = "Write the store to a folder, with secrets and URLs as variables."
_FOLDERS = ("skills", BEFORE_ROLLOUT)
_FILES = ("config.yaml", *CASE_FILES)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where skills/ and config.yaml go")
    parser.add_argument("--team", default="", metavar="NAME", help="only this team's; by default all of yours")
    parser.add_argument("--replace", action="store_true", help="replace an earlier export in DIR")


def run(store: Store, options: Namespace) -> int:
    folder: Path = options.folder
    earlier = [folder / name for name in (*_FOLDERS, *_FILES) if (folder / name).exists()]
    if earlier and not options.replace:
        raise Failed(f"{folder} already has {earlier[0].name}. Use --replace, or another folder.")
    files = store.export(options.team)
    files["config.yaml"] = _name_line(folder / "config.yaml") + files["config.yaml"]
    for path in earlier:  # Otherwise leftover files would be taken for parts of a skill.
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        if isinstance(content, Executable):
            (folder / name).chmod(0o755)
    skills = sum(name.startswith("skills/") and name.endswith("/SKILL.md") for name in files)
    print(f"Exported {counted(skills, 'skill')} to {folder}.")
    if names := variables.names_in(files["config.yaml"].decode()):
        print(f"To plan or apply it, set these variables: {', '.join(names)}")
    return 0


def _name_line(config: Path) -> bytes:
    """The `folder:` line of the old config. It is kept, or the next apply could take this for another folder."""
    line = re.search(rb"(?m)^folder:.*\n", config.read_bytes() + b"\n") if config.is_file() else None
    return line[0] if line else b""
