"""Printing text that came from files and from other people."""

from collections.abc import Iterable


def printable(line: str) -> str:
    """Control characters become spaces, so that no text can move the cursor or pass for a line of ours."""
    return line if line.isprintable() else "".join(c if c.isprintable() else " " for c in line)


def print_lines(lines: Iterable[str]) -> None:
    print("\n".join(map(printable, lines)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
