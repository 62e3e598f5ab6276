"""Notices the pure, high tone of a smoke alarm, which the networks can miss or take for a phone beside other sounds."""

from dataclasses import dataclass

from casa.conventions import BLOCK_SECONDS
from casa.engine.blackboard import Page, View
from casa.hypotheses import MIXTURE, Spectra, Tracks
from casa.knowledge_sources.localization.tone_finding import HERTZ_PER_BIN
from casa.knowledge_sources.localization.tones import Tones

TAG = "smoke_detector"
SOUNDER_HERTZ = (2600.0, 4000.0)
"""Where the piezo sounders of smoke and carbon monoxide alarms lie."""
LEAST_SHARE = 0.25
"""Of the block's power. The partials of bells, horns and cymbals mostly have less."""
SAME_PITCH_HERTZ = 40.0
LOGITS_A_SECOND = 10.0
"""What the tone adds to the logit of its kind, for as long as it keeps its pitch after its first block."""
MOST_LOGITS = 10.0


def sounder_pitches(board: View | Page) -> dict[int, float]:
    """The hertz of each such tone in this block, by the id of its source; `MIXTURE` for one without a direction."""
    heard, tracks = board.get(Tones), board.get(Tracks)
    if not heard or not tracks:
        return {}
    pitches = {}
    for tone in heard.tones:
        if SOUNDER_HERTZ[0] <= tone.hertz <= SOUNDER_HERTZ[1] and _share(board[Spectra], tone.hertz) >= LEAST_SHARE:
            owners = (track.id for track in tracks.tracks if tone.bands[0] in track.tone_bands)
            pitches[next(owners, MIXTURE)] = tone.hertz
    return pitches


def _share(spectra: Spectra, hertz: float) -> float:
    middle = round(hertz / HERTZ_PER_BIN)
    core = spectra.bins[..., middle - 1 : middle + 2]
    return float((core.real**2 + core.imag**2).sum() / spectra.power.sum())


@dataclass
class Sounder:
    """How long one sound has held such a tone. A tune or a bird moves on to other pitches, and starts afresh."""

    hertz: float = 0.0
    seconds: float = 0.0

    def hear(self, hertz: float) -> None:
        """Take in a block that has the tone."""
        same_pitch = abs(hertz - self.hertz) <= SAME_PITCH_HERTZ
        self.seconds = self.seconds + BLOCK_SECONDS if same_pitch else 0.0
        self.hertz = hertz

    @property
    def logits(self) -> float:
        """The evidence that it is a smoke alarm."""
        return min(MOST_LOGITS, LOGITS_A_SECOND * self.seconds)
