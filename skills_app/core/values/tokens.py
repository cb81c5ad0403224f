"""What a text costs in a model's context, roughly. Every provider counts in its own way."""


def estimate_tokens(text: str) -> int:
    """Counts one token for every four ASCII characters, and one for each other character."""
    plain = len(text.encode("ascii", "ignore"))
    return -(-plain // 4) + len(text) - plain
