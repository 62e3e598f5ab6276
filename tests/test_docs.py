"""The manual's examples, and those of the first release. docs/contributing.md says which blocks run, and how."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from stand_ins import StandIns

BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
RUNNERS = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}
RELEASED = ROOT / "tests" / "released"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "models" / "shipped").glob("*.md"))]


def blocks(page):
    return BLOCK.findall(page.read_text("utf-8"))


def has_examples(page):
    return any(language in (*RUNNERS, "console") for language, _, _ in blocks(page))


@pytest.mark.parametrize(
    "page", [*filter(has_examples, PAGES), RELEASED / "manual.md"], ids=lambda page: page.relative_to(ROOT).as_posix()
)
def test_examples_run(page, tmp_path, recording, sounds, port):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    shutil.copy(recording, tmp_path / "kitchen.wav")
    for language, name, text in blocks(page):
        if name:
            (tmp_path / name).write_text(text, "utf-8")
        elif language == "console":
            StandIns(tmp_path, recording, sounds, port).run_block(text)
        elif language in RUNNERS:
            command = [*RUNNERS[language], text]
            done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, f"{text}\n{done.stderr}"


def test_the_first_releases_robot_still_gives_its_samples(port):
    samples = subprocess.check_output([sys.executable, RELEASED / "robot.py", "--seconds", "1", "--port", str(port)])
    assert len(samples) == 16_000 * 2 * 4 and any(samples)


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    ("script", "page"), [("write_schema.py", "records.schema.json"), ("write_recipe_keys.py", "recipes.md")]
)
def test_a_generated_page_is_current(script, page):
    written = subprocess.check_output([sys.executable, ROOT / "scripts" / script], text=True)
    assert written == (ROOT / "docs" / page).read_text(), "run `make generated`"
