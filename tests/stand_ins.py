"""Runs the commands of the manual's `console` blocks, which need a device, data or much time, with small stand-ins."""

import re
import shlex
import shutil
import subprocess
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
from click.testing import CliRunner
from conftest import casa, render

from casa.heads import bare_pair
from casa.launch.cli import commands

LEFT_OUT = ("--spatial", "--scheduler", "--head", "--teacher", "--tagger", "--start-from")
"""Options that have no stand-in. They are parsed, and then the command runs without them."""
ONLY_PARSED = ("view", "ros", "devices")
"""The first two never end, and the third needs a sound server. All have tests of their own."""
TINY_RECIPE = "steps = 1\nbatch = 3\nfresh = 1\npool = 4\nvalidation_scenes = 6\nmixtures.blocks = 3"
TINY_STUDY = "sample = 1\nrepeats = 1"


@dataclass
class StandIns:
    """`folder` is where the commands run; `sounds` is a tiny corpus, and `port` a free one for the bus."""

    folder: Path
    recording: Path
    sounds: Path
    port: int

    def run_block(self, text):
        """Of a pipeline, only the part that calls casa is run. Of other programs, only `echo`, which writes files."""
        for line in re.findall(r"^\$ (.*)", text.replace("\\\n", " "), re.MULTILINE):
            call = re.search(r"(?:^|\| )casa ([^|>&]*)", line)
            if call:
                self._run(*shlex.split(call[1], comments=True))
            elif line.startswith("echo "):
                subprocess.run(["bash", "-ec", line], cwd=self.folder, check=True)

    def _run(self, name, *words):
        given = commands.casa.commands[name].make_context(name, list(words)).params
        if name in ONLY_PARSED:
            return
        words = [word for before, word in zip((None, *words), words, strict=False) if not {before, word} & {*LEFT_OUT}]
        self._provide_files(given)
        if "duration" in given:
            words += ["--duration", 1]
        if "count" in given:
            words += ["--count", 2, "--seconds", 2, "--workers", 1]
        if "bus_port" in given:
            words += ["--host", "127.0.0.1", "--web-port", 0, "--bus-port", self.port]
        for key, tiny in (("recipe", TINY_RECIPE), ("study", TINY_STUDY)):
            if key in given and name != "render":
                (self.folder / "tiny.toml").write_text(f"extends = '{given[key]}'\n{tiny}")
                words[words.index(given[key])] = "tiny.toml"
        if name == "add-class":
            self._add_class(words)
        elif "device" in given:
            words = ["-", *(word for word in words if word != given["device"])]
            with self._microphones(given).open("rb") as samples:
                casa(name, *words, cwd=self.folder, stdin=samples)
        else:
            casa(name, *words, cwd=self.folder)

    def _provide_files(self, given):
        for path in self._absent(given.get("file"), *given.get("inputs", ())):
            target = path if path.suffix else path / "take.wav"
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.recording, target)
            if given.get("reference") is not None:
                ears, rate = soundfile.read(target)
                soundfile.write(target, np.pad(ears, ((0, 0), (0, 1))), rate)
        for path in self._absent(given.get("yaw")):
            path.write_text("time,yaw\n0,0\n60,0\n")
        for path in self._absent(given.get("sounds")):
            shutil.copytree(self.sounds, path)
        for path in self._absent(*given.get("clips", ())):
            shutil.copytree(self.sounds, path, ignore=shutil.ignore_patterns("alarm*", "engine*", "*.csv"))

    def _absent(self, *names):
        return [self.folder / name for name in names if name and not (self.folder / name).exists()]

    def _microphones(self, given):
        """Five quiet seconds and then a talker on the left, as `casa calibrate` asks for."""
        head = bare_pair(float(given["mic_spacing"])) if given["mic_spacing"] else None
        ears = render(11, {"sound": "male_speech", "azimuth": 60, "schedule": [[5, 11]]}, head=head)
        channels = np.tile(ears, 4) if given["channels"] else ears
        path = self.folder / ("microphones.raw" if given["rate"] else "microphones.wav")
        soundfile.write(path, channels, 16_000, "FLOAT" if given["pcm_format"] == "FLOAT_LE" else "PCM_16")
        return path

    def _add_class(self, words):
        """In this process, where its number of scenes can be cut."""
        with chdir(self.folder), mock.patch("casa.models.training.new_class.SCENES", 30):
            result = CliRunner().invoke(commands.casa, ["add-class", *words], catch_exceptions=False)
        assert result.exit_code == 0, result.output
