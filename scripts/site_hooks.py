"""A hook for MkDocs. The pages name a code block's file right after its language, and the site shows it as a title."""

import re


def on_page_markdown(markdown: str, **_: object) -> str:
    return re.sub(r"^```(\w+) (\S+)$", r'```\1 title="\2"', markdown, flags=re.MULTILINE)
