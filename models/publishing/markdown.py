"""Text in Markdown."""

import re


def as_text(words: object) -> str:
    """A user's words for a Markdown page, where they must not become markup."""
    return re.sub(r"[\\`*\[\]<>|&!#]", r"\\\g<0>", " ".join(str(words).split()))
