"""The manual's examples. `sh` and `python` blocks run in order; a block with a file's name is written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "models" / "shipped").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```sh" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    runners = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}
    for language, name, text in BLOCK.findall(page.read_text("utf-8")):
        if name:
            (tmp_path / name).write_text(text)
        elif language in runners:
            done = subprocess.run(
                [*runners[language], text], cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_schema_is_current():
    written = subprocess.run([sys.executable, ROOT / "scripts" / "write_schema.py"], capture_output=True, text=True)
    assert written.stdout == (ROOT / "docs" / "records.schema.json").read_text()
