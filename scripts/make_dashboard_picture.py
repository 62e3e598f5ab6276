"""Renews docs/dashboard.webp, the README's animation. It needs the `dev` extra and Chromium.

python scripts/make_dashboard_picture.py
"""

import io
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

CASA = Path(sys.executable).with_name("casa")
PICTURE = Path(__file__).parent.parent / "docs" / "dashboard.webp"
SCENE = "emergency"
SECONDS = [12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32, 34, 2, 4, 6, 8, 10]
"""The moments that are shown. The first is a busy one, because some viewers show no more than that."""
WINDOW = {"width": 1200, "height": 890}
MILLISECONDS_A_FRAME = 800
QUALITY = 70


def screenshots(address: str) -> Iterator[Image.Image]:
    """The page at each of the `SECONDS`."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=WINDOW, reduced_motion="reduce")
        for second in SECONDS:
            page.goto(f"{address}#t={second}")
            expect(page.locator("#clock")).to_contain_text(f"0:{second:02}.0", timeout=60_000)
            expect(page.locator("#status")).to_have_text("stored", timeout=60_000)
            yield Image.open(io.BytesIO(page.screenshot()))


def main() -> None:
    """Simulate the scene, view it, and save the animation."""
    with tempfile.TemporaryDirectory() as scratch:
        session = Path(scratch, "session")
        subprocess.run([CASA, "sim", SCENE, "--fast", "--out", session], check=True, capture_output=True)
        with subprocess.Popen([CASA, "view", session, "--web-port", "0"], stderr=subprocess.PIPE, text=True) as server:
            try:
                assert server.stderr
                first, *others = screenshots(server.stderr.readline().split()[-1])
            finally:
                server.terminate()
    first.save(PICTURE, save_all=True, append_images=others, duration=MILLISECONDS_A_FRAME, loop=0, quality=QUALITY)
    print(f"{PICTURE}: {PICTURE.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
