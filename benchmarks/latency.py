"""From a block's last sample on `casa listen`'s standard input, at 48 kHz, to its scene at a subscriber.

python benchmarks/latency.py [SECONDS]
"""

import subprocess
import sys
import threading
import time

import numpy as np
import soxr
from timing import CASA, party

from casa.bus import Client
from casa.records import Scene

RATE = 48_000
CHUNK = 480
"""Samples a write: 10 ms."""
PORT = 5790
SETTLING_BLOCKS = 10

seconds = int(sys.argv[1]) if sys.argv[1:] else 105
chunks = np.int16(soxr.resample(party(4, seconds + 1), 16_000, RATE) * 32_767).reshape(-1, CHUNK, 2)
words = f"listen - --rate {RATE} --json --publish --bus-port {PORT}".split()
listener = subprocess.Popen([CASA, *words], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0)
sent_at: list[float] = []


def microphone() -> None:
    """Write the chunks in real time, and note when each went out."""
    assert listener.stdin
    started = time.monotonic()
    for index, chunk in enumerate(chunks):
        time.sleep(max(0, started + index * CHUNK / RATE - time.monotonic()))
        sent_at.append(time.monotonic())
        listener.stdin.write(chunk.tobytes())
    listener.stdin.close()


threading.Thread(target=microphone).start()
delays = []
with Client("scene", port=PORT) as bus:
    while isinstance(scene := bus.receive(timeout=30), Scene) and scene.end <= seconds:
        if scene.block >= SETTLING_BLOCKS:
            delays.append(time.monotonic() - sent_at[round(scene.end * RATE / CHUNK) - 1])
listener.wait()
median, tail, worst = 1e3 * np.percentile(delays, [50, 99, 100])
print(f"{len(delays)} scenes: median {median:.1f} ms, 99th percentile {tail:.1f} ms, worst {worst:.1f} ms")
