"""A rollout puts each user in one of 100 buckets, always the same one. The hash is the one that Unleash uses."""

import mmh3


def bucket(skill: str, subject: str) -> int:
    """From 1 to 100. A subject gets the candidate when its bucket is at most the percentage."""
    return mmh3.mmh3_32_uintdigest(f"{skill}:{subject}".encode(errors="surrogatepass"), 0) % 100 + 1
