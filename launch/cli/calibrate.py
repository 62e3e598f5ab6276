"""`casa calibrate`."""

from itertools import islice
from pathlib import Path

import numpy as np

from casa.audio.live import live_arrivals
from casa.conventions import BLOCK_SECONDS, Array, decibels, fold
from casa.engine.blackboard import Page
from casa.engine.scheduler import Scheduler
from casa.errors import CasaError
from casa.heads import Head
from casa.hypotheses import DirectionEvidence, Spectra
from casa.knowledge import Setup
from casa.knowledge_sources.front_end.channel_check import channel_fault
from casa.knowledge_sources.front_end.interaural import bass_agreement
from casa.knowledge_sources.front_end.wiring import INVERTED, WiringMonitor
from casa.launch.assembly.options import Options
from casa.launch.assembly.preset import load_preset
from casa.launch.assembly.running import Outputs, Runner
from casa.launch.cli.listen import LiveInput
from casa.storage.noise_profile import write_profile
from casa.storage.outputs import require_absent

LOUDER_DB = 6.0
"""A block so far above the robot's noise holds the user's sound."""
CLEARLY_TO_A_SIDE = 25.0
"""Degrees from the median plane."""
CLEAR_POLARITY = 0.05
"""A mean bass agreement of the user's sound, of either sign, that is more than chance."""
CLIPPED = 0.999


def calibrate(source: LiveInput, options: Options, out: Path, seconds: float) -> None:
    """Listen to the robot alone, and then to someone on its left. If the wiring is right, write the noise profile."""
    require_absent(out)
    setup = options.setup(Setup(trust_channels=True))
    quiet, loud = _listen(source, setup, seconds)
    samples = np.concatenate([page.block.samples for page in loud], axis=1)
    # The median leaves out a cough or a door.
    noise: Array = np.median([page[Spectra].power.mean(axis=0) for page in quiet], axis=0)
    sounding = [page for page in loud if decibels(page[Spectra].power.mean()) > decibels(noise.mean()) + LOUDER_DB]
    fault = channel_fault(samples) or _wiring_fault(sounding, setup.head) or _side_fault(sounding, source)
    if fault:
        raise CasaError(fault)
    write_profile(out, noise)
    print(f"Left and right are correct. Use the robot's noise with `casa listen --profile {out}`.")
    if np.abs(samples).max() >= CLIPPED:
        print("The input clipped: lower its gain and calibrate again.")


def _listen(source: LiveInput, setup: Setup, seconds: float) -> tuple[list[Page], list[Page]]:
    """The pages of the quiet part and of the loud one."""
    scheduler = Scheduler(load_preset("where").build(setup))
    blocks = round(seconds / BLOCK_SECONDS)
    with source.open(Runner(Outputs()).stop) as (_, chunks):
        pages = (scheduler.process(arrival.block) for arrival in live_arrivals(chunks) if arrival.block)
        print(f"Keep the room quiet for {seconds:g} s, with the robot switched on.", flush=True)
        quiet = list(islice(pages, blocks))
        print(f"Now speak on the robot's LEFT for {seconds:g} s.", flush=True)
        loud = list(islice(pages, blocks))
    if len(loud) < blocks:
        raise CasaError("the input ended before the calibration did")
    return quiet, loud


def _wiring_fault(sounding: list[Page], head: Head) -> str | None:
    """It comes before the sides, because with one of these faults the localizer may hear a swap that is none."""
    if not sounding:
        return "heard no sound above the robot's own; try again, louder, and see that the microphones are not muted"
    covariances = [page[Spectra].covariance for page in sounding]
    *_, fault = map(WiringMonitor(head).process, covariances)
    if fault:
        return fault
    agreement = np.mean([bass_agreement(covariance) for covariance in covariances])
    if abs(agreement) < CLEAR_POLARITY:
        return "heard too little bass to check the polarity; try again, and speak throughout"
    return INVERTED if agreement < 0 else None


def _side_fault(sounding: list[Page], source: LiveInput) -> str | None:
    sides = [fold(peak.azimuth) for page in sounding for peak in page[DirectionEvidence].peaks[:1]]
    if not sides or abs(np.median(sides)) < CLEARLY_TO_A_SIDE:
        return "heard nothing from either side; try again, louder and nearer to the left ear"
    if np.median(sides) < 0:
        left, right = source.channels or (0, 1)
        return f"left and right are swapped; add --channels {right},{left} here and to `casa listen`"
    return None
