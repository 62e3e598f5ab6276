"""The CPU time that `casa view` and its page take to open a long session. Ten hours need 0.2 GB of disk.

python benchmarks/viewer.py HOURS
"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import aiohttp
import psutil
from playwright.async_api import async_playwright
from timing import CASA, cost

from casa.conventions import BLOCK_SECONDS, RATE
from casa.storage.sessions import EARS, HYPOTHESES, TRUTH, YAW

SHORT_SECONDS = 30
TIMES = ("time", "decided", "start", "end", "onset", "offset")
EARS_BYTES_A_SECOND = 8 * RATE


def shifted(record: dict[str, Any], seconds: int) -> str:
    """A line of a log that tells the same, so much later."""
    later = {key: record[key] + seconds for key in TIMES if key in record}
    if "block" in record:
        later["block"] = record["block"] + round(seconds / BLOCK_SECONDS)
    return json.dumps(record | later, separators=(",", ":")) + "\n"


def lengthen(session: Path, seconds: int) -> None:
    """Repeat a short session's logs and yaw. Its audio goes on as silence, which takes no room on the disk."""
    shifts = range(0, seconds, SHORT_SECONDS)
    for name in (HYPOTHESES, TRUTH):
        records = [json.loads(line) for line in (session / name).read_text().splitlines()]
        with (session / name).open("w") as log:
            log.writelines(shifted(record, shift) for shift in shifts for record in records)
    header, *lines = (session / YAW).read_text().splitlines(keepends=True)
    rows = [line.split(",", 1) for line in lines]
    with (session / YAW).open("w") as table:
        table.write(header)
        table.writelines(f"{float(time) + shift},{angles}" for shift in shifts for time, angles in rows)
    os.truncate(session / EARS, (session / EARS).stat().st_size + shifts[-1] * EARS_BYTES_A_SECOND)


async def time_server(address: str, server: psutil.Process) -> None:
    """From the start of the process, as a page that opens on the middle of the session would see it."""
    async with aiohttp.ClientSession() as client, client.ws_connect(address + "stream", max_msg_size=0) as channel:

        async def until(key: str, value: object = None) -> dict[str, Any]:
            while True:
                state = (await channel.receive_json())["set"]
                if key in state and value in (None, state[key]):
                    return state

        state = await until("blocks")
        print(f"{len(state['event'])} events and {len(state['alert'])} alerts")
        await channel.send_json({"do": "seek", "block": state["blocks"] // 2})
        await until("frames")
        print(f"server, until the overview and a block are sent: {sum(server.cpu_times()[:2]):.2f} s")
        await until("busy", False)
        ready = sum(server.cpu_times()[:2])
        print(f"server, until the audio is ready too: {ready:.2f} s, {server.memory_info().rss / 2**20:.0f} MB")
        await channel.send_json({"do": "seek", "block": state["blocks"] // 4})
        await until("busy", False)
        print(f"server, a further jump: {sum(server.cpu_times()[:2]) - ready:.2f} s")


async def time_page(address: str) -> None:
    """The page's main thread, from its first request until it has drawn the overview and a block."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page()
        tools = await page.context.new_cdp_session(page)
        await tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        await page.goto(address)
        await page.wait_for_selector("#sources li", timeout=0)
        metrics = {each["name"]: each["value"] for each in (await tools.send("Performance.getMetrics"))["metrics"]}
        print(f"page: {metrics['TaskDuration']:.2f} s")


def measure(session: Path) -> None:
    """Start the viewer, and time it and its page."""
    with subprocess.Popen([CASA, "view", session, "--web-port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            address = server.stderr.readline().split()[-1]
            asyncio.run(time_server(address, psutil.Process(server.pid)))
            asyncio.run(time_page(address))
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "party")
        cost("sim", "party", "--fast", "--duration", SHORT_SECONDS, "--out", folder)
        lengthen(folder, round(float(sys.argv[1]) * 3600))
        measure(folder)
