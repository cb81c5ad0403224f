"""Turns text into search terms, for languages with and without spaces."""

import unicodedata

import regex
import snowballstemmer

from skills_app.core.caches import cached_up_to

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}"
_RUNS = regex.compile(rf"([{UNSPACED}]+)|([[\p{{L}}\p{{M}}]--[{UNSPACED}]]+|\d+)", regex.V1)
_WORD_BREAKS = regex.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_.-]+")
_STOP_WORDS = frozenset(
    "a about am an and any are as at be been but by can could d did do does for from had has have he her hi his "  # noqa: SIM905
    "how i if in into is it its just like ll m me my of on or our please re s she should so some t than that the "
    "their them then there these they this those to us ve was we were what which who will with would you your".split()
)


def spaced(identifier: str) -> str:
    """Split an identifier into words: `getOrder_status` becomes `get Order status`."""
    return _WORD_BREAKS.sub(" ", identifier).strip()


def terms(text: str) -> list[str]:
    return [term for word in words(text) for term in terms_of(word)]


def words(text: str) -> list[str]:
    """The text's words. For a script without spaces, such as Chinese: each character, and each pair of neighbours."""
    found: list[str] = []
    for unspaced, word in _RUNS.findall(spaced(unicodedata.normalize("NFKC", text)).casefold()):
        if unspaced:
            found += unspaced
            found += (unspaced[start : start + 2] for start in range(len(unspaced) - 1))
        elif word not in _STOP_WORDS:
            found.append(word)
    return found


@cached_up_to(1_500_000)
def terms_of(word: str) -> tuple[str, ...]:
    """The word's stem, and its first four letters so that `analyse` matches `analysis`, whose stem differs."""
    if not (word.isascii() and word.isalpha()):
        return (word,)
    stem = snowballstemmer.stemmer("english").stemWord(word)  # Threads cannot share a stemmer.
    return stem, f"{stem[:4]}*"


def shared_words(message: str, text: str) -> list[str]:
    """The message's words that the text also has. Overlapping pairs, such as 查询 and 询单, are joined into 查询单."""
    known = set(terms(text))
    found: list[str] = []
    for word in words(message):
        if terms_of(word)[0] not in known or len(word) == 1:
            continue
        if found and _RUNS.findall(word)[0][0] and found[-1] + word[1] in message and found[-1][-1] == word[0]:
            found[-1] += word[1]
        else:
            found.append(word)
    return list(dict.fromkeys(found))


def phrase(text: str) -> str:
    """The text as stems between spaces, so that `phrase(keyword) in phrase(message)` matches whole words only.

    `refund` is then found in `Refunds?`, and `art` is not found in `start`.
    """
    runs = _RUNS.findall(unicodedata.normalize("NFKC", text).casefold())
    return f" {' '.join(' '.join(unspaced) or terms_of(word)[0] for unspaced, word in runs)} "
