"""Run the tutorial, and write what its examples print and draw back into the manual.

A `text` block holds the output of the last example before it.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "tutorial.md"
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
RUNNERS = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "COLUMNS": "120"}


def refreshed(page: str, folder: Path) -> str:
    """The page with the output of its examples, which run in `folder`."""
    output = ""

    def visit(block: re.Match[str]) -> str:
        nonlocal output
        language, name, text = block.groups()
        if name:
            (folder / name).write_text(text, "utf-8")
        elif language in RUNNERS:
            output = subprocess.check_output([*RUNNERS[language], text], cwd=folder, env=ENVIRONMENT, encoding="utf-8")
        elif language == "text":
            return "\n".join(["```text", *(line.rstrip() for line in output.strip("\n").splitlines()), "```"])
        return block[0]

    return BLOCK.sub(visit, page)


with tempfile.TemporaryDirectory() as scratch:
    PAGE.write_text(refreshed(PAGE.read_text("utf-8"), Path(scratch)), "utf-8")
    for picture in Path(scratch).glob("*.png"):
        shutil.copy(picture, PAGE.parent)
