"""Print who said what from where: in a recording, or live from `casa listen --publish-audio`.

pip install transformers torch && python examples/transcribe.py [RECORDING]
"""

import argparse

from transformers import pipeline

import casa
from casa.bus import DEFAULT_PORT, Client

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("recording", nargs="?", help="a two-ear file or a session folder; without one, the bus")
parser.add_argument("--model", default="openai/whisper-base", help="a Whisper model on Hugging Face, or its folder")
parser.add_argument("--language", default="english", help="of the talkers")
parser.add_argument("--port", type=int, default=DEFAULT_PORT, help="of the bus")
arguments = parser.parse_args()

if arguments.recording:
    records = casa.replay_records(arguments.recording, audio=True)
else:
    records = Client("utterance", port=arguments.port)
whisper = pipeline("automatic-speech-recognition", arguments.model)

for record in records:
    if isinstance(record, casa.Utterance) and record.pcm:
        text = whisper(record.samples, generate_kwargs={"language": arguments.language, "num_beams": 1})["text"]
        who = "somebody" if record.source is None else f"talker {record.source} at {record.world_azimuth:+.0f}°"
        print(f"{record.start:6.1f} s  {who}: {text.strip()}", flush=True)
