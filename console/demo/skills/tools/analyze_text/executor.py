from collections import Counter
from typing import Any

from words import han_pairs, han_runs, spaced_words


def run(params: dict[str, Any]) -> dict[str, Any]:
    text = params["text"]
    words, runs = spaced_words(text), han_runs(text)
    # Two Chinese characters that appear together only once may well belong to different words.
    recurring = {pair: count for pair, count in Counter(han_pairs(runs)).items() if count > 1}
    frequent = (Counter(words) + Counter(recurring)).most_common(params.get("top", 5))
    return {
        "char_count": len(text),
        "word_count": len(words) + sum(map(len, runs)),
        "line_count": len(text.splitlines()),
        "top_words": [{"word": word, "count": count} for word, count in frequent],
    }
