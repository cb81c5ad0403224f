"""What a text costs in a model's context, roughly. Every provider counts in its own way."""


def estimate_tokens(text: str) -> int:
    """Four ASCII characters to a token, and a token for each other character."""
    plain = len(text.encode("ascii", "ignore"))
    return -(-plain // 4) + len(text) - plain
