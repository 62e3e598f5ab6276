"""Speak the built-in scenes' sentences with two public-domain Piper voices.

pip install piper-tts huggingface_hub && python scripts/make_speech.py
"""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

SPEECHES = {
    "female_speech": (
        "ljspeech",
        "Can you hear me? I am over here, next to the window. Something smells of smoke in the kitchen. "
        "Please come and help me open the door, because I cannot reach the handle from where I am.",
    ),
    "male_speech": (
        "john",
        "Hello, is anybody at home? We had a call about this address. Stay where you are and keep talking, "
        "so that we can find you. The stairs are clear, and the others are already waiting outside.",
    ),
}

for label, (speaker, text) in SPEECHES.items():
    name = f"en/en_US/{speaker}/medium/en_US-{speaker}-medium.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", name + suffix) for suffix in ("", ".json"))
    voice = PiperVoice.load(model, config)
    sentences = [np.pad(chunk.audio_float_array, (0, 3000)) for chunk in voice.synthesize(text)]
    speech = soxr.resample(np.concatenate(sentences), voice.config.sample_rate, 16_000)
    path = Path(__file__).parent.parent / "sim" / "sounds" / f"{label}.ogg"
    soundfile.write(path, 0.7 * speech / np.abs(speech).max(), 16_000)
