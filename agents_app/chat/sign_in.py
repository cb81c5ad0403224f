"""Makes sure that the user gets each sign-in link, since a model may leave one out or misspell it."""

from collections.abc import Iterable

from agents_app.chat import wording
from agents_app.pipeline import Answer
from skills_app.core.calls.user_tokens import SIGN_IN_REQUIRED


def missing_links(answers: Iterable[Answer], reply: str, user_message: str) -> str:
    """The text to add to the model's reply."""
    urls = [answer.error.url for answer in answers if answer.error and answer.error.code == SIGN_IN_REQUIRED]
    lead = wording.phrase("sign_in", user_message)
    return "".join(f"\n\n{lead} {url}" for url in dict.fromkeys(urls) if url not in reply)
