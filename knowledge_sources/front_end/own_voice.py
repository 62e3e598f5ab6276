"""How the stages treat the hops in which the input path heard nothing but the robot's own voice."""

from casa.conventions import Array
from casa.hypotheses import Block, Spectra

MOSTLY = 0.5
"""The share of a block's power from which it is the robot's."""


def own_frames(own_voice: Array) -> Array:
    """[FRAMES] from the flags of the hops. A frame also covers the hop before its own."""
    frames = own_voice.copy()
    frames[1:] |= own_voice[:-1]
    return frames


def is_own_voice(block: Block, spectra: Spectra | None) -> bool:
    """Whether the robot's voice, or what is left of it, is most of what this block holds."""
    if block.own_voice is None or spectra is None:
        return False
    return bool(spectra.power[own_frames(block.own_voice)].sum() > MOSTLY * spectra.power.sum())
