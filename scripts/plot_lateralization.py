"""Draw where casa hears noise, a tone and clicks that differ between the ears only in time or only in level.

python scripts/plot_lateralization.py > docs/lateralization.svg
"""

import numpy as np

import casa
from casa.conventions import RATE, Array

SAMPLES = np.arange(RATE * 3 // 2)
STIMULI = {
    "noise": (np.random.default_rng(0).standard_normal(len(SAMPLES)), "#1f77b4", 7),
    "500 Hz tone": (np.sin(2 * np.pi * 500 * SAMPLES / RATE), "#ff9f1c", 4.5),
    "clicks": (SAMPLES % 1600 == 700, "#222222", 2),
}
"""Each with its colour and the radius of its dots."""
WIDTH = 300
HEIGHT = 200
MARGIN = 55


def heard_at(left: Array, microseconds: float = 0, level_db: float = 0) -> float:
    """The azimuth of the one source, if the right channel is so much later and softer."""
    delay = np.exp(-2j * np.pi * np.fft.rfftfreq(len(left), 1 / RATE) * microseconds / 1e6)
    right = np.fft.irfft(np.fft.rfft(left) * delay) * 10 ** (-level_db / 20)
    with casa.Listener(preset="where", trust_channels=True) as listener:
        scene = listener.push(np.c_[left, right] / 50)[-1]
    (source,) = (each for each in scene.sources if each.active)
    return source.azimuth


def panel(left_edge: int, title: str, keyword: str, values: Array) -> list[str]:
    """The SVG elements of one plot."""
    xs = left_edge + np.linspace(0, WIDTH, len(values))
    bottom = MARGIN + HEIGHT
    parts = [f'<text x="{left_edge + WIDTH / 2}" y="{bottom + 40}">{title}</text>']
    for angle in range(-90, 91, 45):
        y = MARGIN + HEIGHT * (90 - angle) / 180
        parts.append(f'<path d="M{left_edge} {y}h{WIDTH}" stroke="#ddd"/>')
        parts.append(f'<text x="{left_edge - 25}" y="{y + 4}">{angle}°</text>')
    parts += [f'<text x="{x:.0f}" y="{bottom + 22}">{v:g}</text>' for x, v in zip(xs[::2], values[::2], strict=True)]
    for signal, colour, radius in STIMULI.values():
        for x, value in zip(xs, values, strict=True):
            if value:
                y = MARGIN + HEIGHT * (90 - heard_at(signal, **{keyword: value})) / 180
                parts.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{radius}" fill="{colour}"/>')
    return parts


size = f"{2 * WIDTH + 3 * MARGIN} {HEIGHT + 2 * MARGIN}"
print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size}" font-family="sans-serif" font-size="12"')
print(' text-anchor="middle"><rect width="100%" height="100%" fill="white"/>')
print(f'<text x="{MARGIN}" y="28">Azimuth heard</text>')
for index, (name, (_, colour, _)) in enumerate(STIMULI.items()):
    print(f'<text x="{WIDTH + 90 * index}" y="28" fill="{colour}">● {name}</text>')
print(*panel(MARGIN, "The left ear leads by (µs)", "microseconds", np.linspace(-750, 750, 13)), sep="\n")
print(*panel(2 * MARGIN + WIDTH, "The left ear is louder by (dB)", "level_db", np.linspace(-18, 18, 13)), sep="\n")
print("</svg>")
