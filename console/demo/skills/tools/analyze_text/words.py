"""Splitting text that mixes spaced words with Chinese."""

import regex

SPACED_WORD = regex.compile(r"[\w--\p{Han}]+(?:['\u2019-][\w--\p{Han}]+)*", regex.VERSION1)
HAN_RUN = regex.compile(r"\p{Han}+")


def spaced_words(text: str) -> list[str]:
    return SPACED_WORD.findall(text.casefold())


def han_runs(text: str) -> list[str]:
    return HAN_RUN.findall(text)


def han_pairs(runs: list[str]) -> list[str]:
    return [run[start : start + 2] for run in runs for start in range(len(run) - 1)]
