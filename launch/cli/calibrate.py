"""`casa calibrate`."""

from itertools import islice
from pathlib import Path

import numpy as np

from casa.audio.live import live_arrivals
from casa.conventions import BLOCK_SECONDS, Array, decibels, fold
from casa.engine.scheduler import Scheduler
from casa.errors import CasaError
from casa.hypotheses import DirectionEvidence, Spectra
from casa.knowledge import Setup
from casa.knowledge_sources.front_end.channel_check import channel_fault
from casa.launch.assembly.options import Options
from casa.launch.assembly.preset import load_preset
from casa.launch.assembly.running import Outputs, Runner
from casa.launch.cli.listen import LiveInput
from casa.storage.noise_profile import write_profile
from casa.storage.outputs import require_absent

LOUDER_DB = 6.0
CLEARLY_TO_A_SIDE = 25.0


def calibrate(source: LiveInput, options: Options, out: Path, seconds: float) -> None:
    """Listens twice: to the robot alone, then to someone on its left."""
    require_absent(out)
    runner, count = Runner(Outputs()), round(seconds / BLOCK_SECONDS)
    scheduler = Scheduler(load_preset("where").build(options.setup(Setup(trust_channels=True))))
    with source.open(runner.stop) as (_, chunks):
        pages = (scheduler.process(arrival.block) for arrival in live_arrivals(chunks) if arrival.block)
        print(f"Keep the room quiet for {seconds:g} s, with the robot switched on.", flush=True)
        quiet = list(islice(pages, count))
        print(f"Now speak or clap on the robot's LEFT for {seconds:g} s.", flush=True)
        loud = list(islice(pages, count))
    if len(loud) < count:
        raise CasaError("the input ended before the calibration did")
    samples = np.concatenate([page.block.samples for page in loud], axis=1)
    if fault := channel_fault(samples):
        raise CasaError(fault)
    # The median leaves out a cough or a door.
    noise: Array = np.median([page[Spectra].power.mean(axis=0) for page in quiet], axis=0)
    sounding = [page for page in loud if decibels(page[Spectra].power.mean()) > decibels(noise.mean()) + LOUDER_DB]
    sides = [fold(peak.azimuth) for page in sounding for peak in page[DirectionEvidence].peaks[:1]]
    if not sides or abs(np.median(sides)) < CLEARLY_TO_A_SIDE:
        raise CasaError("heard nothing from either side; try again, louder and nearer to the left ear")
    if np.median(sides) < 0:
        left, right = source.channels or (0, 1)
        raise CasaError(f"left and right are swapped; add --channels {right},{left} here and to `casa listen`")
    write_profile(out, noise)
    clipping = " The input clipped: lower its gain and calibrate again." * bool(np.abs(samples).max() >= 0.999)
    print(f"Left and right are correct. Use the robot's noise with `casa listen --profile {out}`.{clipping}")
