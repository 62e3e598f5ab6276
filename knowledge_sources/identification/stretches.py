"""Collects each source's latest blocks, and says when a costly network should look at them.

A new sound is looked at often, so that its name comes soon. One that goes on is looked at seldom, unless it changes.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from casa.conventions import BLOCK_SECONDS, Array
from casa.engine.blackboard import View
from casa.hypotheses import MIXTURE, Cues, Masks, MixtureScores, Spectra, StreamScores, Tracks
from casa.knowledge_sources.identification.detectors import mixture_mask, stream_masks
from casa.knowledge_sources.identification.evidence import FORGET_SECONDS, mixture_counts
from casa.knowledge_sources.localization.tones import Tones

STRETCH_SECONDS = 2.0
"""The most that one look takes in."""
EARLY_LOOKS = (0.5, 1.0, 2.0, 4.0)
"""The ages of a sound, in seconds, at which it is looked at."""
ROUTINE_SECONDS = 8.0
"""Between the later looks."""
CHANGE_LOGITS = 5.0
"""A class has appeared or gone if the detector's logit for it has crossed 0 and moved by this much."""
_NO_MASKS = np.zeros((0, 1, 1), np.float32)


@dataclass
class _Sound[Piece]:
    last_heard: float
    pieces: deque[Piece] = field(default_factory=lambda: deque(maxlen=round(STRETCH_SECONDS / BLOCK_SECONDS)))
    age: float = 0.0
    unseen: float = 0.0
    """Seconds that it has sounded since the last look."""
    logits_then: Array | None = None
    """The detector's, at the last look."""

    def is_due(self, active: bool, logits: Array | None) -> bool:
        if not active:  # it may have ended, and then this is the last chance
            return self.unseen > 0 and self.age <= EARLY_LOOKS[-1]
        if self.age in EARLY_LOOKS or self.unseen >= ROUTINE_SECONDS:
            return True
        if logits is None or self.logits_then is None or self.unseen < STRETCH_SECONDS:
            return False
        crossed = logits * self.logits_then < 0
        return bool((crossed & (np.abs(logits - self.logits_then) > CHANGE_LOGITS)).any())


class Stretches[Piece]:
    """Its stage needs `Spectra` and `Cues`, and wants `WANTS`."""

    WANTS = (Masks, Tracks, Tones, MixtureScores, StreamScores)

    def __init__(self, piece: Callable[[Spectra, Array], Piece]) -> None:
        """`piece` makes what is kept of one block from its spectra and a stream's mask [FRAMES, BANDS]."""
        self._piece = piece
        self._sounds: dict[int, _Sound[Piece]] = {}

    def due(self, board: View) -> Iterator[tuple[int, list[Piece]]]:
        """Take in this block, and give the ids and the latest pieces of the sources that should be looked at."""
        block = board.block
        self._sounds = {
            source: sound for source, sound in self._sounds.items() if block.start - sound.last_heard <= FORGET_SECONDS
        }
        for source, mask, active, logits in _streams(board):
            if active:
                self._sounds.setdefault(source, _Sound(block.end)).last_heard = block.end
            if not (sound := self._sounds.get(source)):
                continue
            sound.pieces.append(self._piece(board[Spectra], mask))
            if active:
                sound.age += BLOCK_SECONDS
                sound.unseen += BLOCK_SECONDS
            if sound.is_due(active, logits):
                sound.unseen = 0.0
                sound.logits_then = logits
                yield source, list(sound.pieces)


def _streams(board: View) -> Iterator[tuple[int, Array, bool, Array | None]]:
    """Each stream's id, mask, whether it sounds, and the detector's logits for it.

    A class that is on no source lies in what the streams leave of the mixture, so that is the mixture's mask here.
    """
    masks, tracks = board.get(Masks), board.get(Tracks)
    mixture, streams = board.get(MixtureScores), board.get(StreamScores)
    of_sources = _NO_MASKS
    if masks and tracks:
        ids = masks.ids.tolist()
        active = {track.id for track in tracks.tracks if track.active}
        logits = dict(zip(streams.ids.tolist(), streams.logits, strict=True)) if streams else {}
        of_sources = stream_masks(masks, ids, board[Spectra])
        for source, mask in zip(ids, of_sources, strict=True):
            yield source, mask, source in active, logits.get(source)
    if mixture_counts(board):
        rest = mixture_mask(board[Cues])[0] - of_sources.sum(axis=0)
        yield MIXTURE, rest.clip(min=0), True, mixture.logits if mixture else None
