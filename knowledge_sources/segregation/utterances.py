"""Cuts each talker's speech into whole utterances, for a speech recogniser."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import Field

from casa.config import Settings
from casa.conventions import BLOCK, BLOCK_SECONDS, HOP, RATE, Array
from casa.engine.blackboard import View
from casa.hypotheses import Masks
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.identification.names import SPEECH, answers_to
from casa.knowledge_sources.segregation.stretch import Heard, Stretch
from casa.knowledge_sources.segregation.voice import voice_of
from casa.records import Scene, Source, Utterance

LIKELY_SPEECH = 0.3
"""A sound that was never named speech still counts if its mean score for it is this high: a lost word costs more
than a clip with none."""
CUT_WITHIN_SECONDS = 4.0
"""Speech that goes on too long is cut at the quietest moment of its last so many seconds."""
QUIET_HOPS = 8
"""The length of that moment, 125 ms, which is longer than the closure of a consonant."""


@dataclass
class _Sound:
    """The blocks of one source, from the one before it was first heard."""

    heard: list[Heard]
    given: int = 0
    """How many samples of the first block the utterance before has had."""
    silent_blocks: int = 0
    """Since the last of `heard`, which is the first silent one."""
    waiting: list[Heard] = field(default_factory=list)
    """The later blocks of a pause. They belong to the sound only if it goes on."""


class UtteranceFinder(KnowledgeSource):
    """Keeps the blocks of every source until it pauses, since a voice is often named only after its first word."""

    needs = (Scene,)
    wants = (Masks,)
    gives = (Utterance,)
    on_demand = True

    class Options(Settings):
        pause: float = Field(1.0, ge=BLOCK_SECONDS, le=5)
        """The seconds of silence that end an utterance."""
        longest: float = Field(20.0, ge=2 * CUT_WITHIN_SECONDS, le=60)
        """Longer speech is cut into utterances of at most so many seconds."""

    def __init__(self, setup: Setup, options: Any = None) -> None:
        super().__init__(setup, options)
        self._sounds: dict[int | None, _Sound] = {}
        """By source. None stands for speech that is on no source."""
        self._last: Heard | None = None

    def run(self, board: View) -> Iterator[Utterance]:
        return self.hear(Heard(board.block, board[Scene], board.get(Masks)))

    def hear(self, heard: Heard) -> Iterator[Utterance]:
        """The utterances that have ended by this block."""
        if self._last and self._last.block.index + 1 != heard.block.index:
            yield from self.finish()
        sounding = _sounding(heard.scene)
        for source in sounding:
            self._sounds.setdefault(source, _Sound([self._last] if self._last else []))
        self._last = heard
        for source, sound in list(self._sounds.items()):
            sound.silent_blocks = 0 if source in sounding else sound.silent_blocks + 1
            sound.waiting.append(heard)
            while sound.waiting and sound.silent_blocks <= 1:
                with_next_and_silent_block = (len(sound.heard) + 2) * BLOCK_SECONDS
                if source in sounding and with_next_and_silent_block > self.options.longest:
                    yield from _utterance(source, sound, goes_on=True)
                sound.heard.append(sound.waiting.pop(0))
            if sound.silent_blocks * BLOCK_SECONDS >= self.options.pause:
                yield from _utterance(source, self._sounds.pop(source))

    def finish(self) -> Iterator[Utterance]:
        self._last = None
        for source in list(self._sounds):
            yield from _utterance(source, self._sounds.pop(source))


def _sounding(scene: Scene) -> list[int | None]:
    """The active sources. Speech without any, as when the channels give no directions, is None."""
    active: list[int | None] = [source.id for source in scene.sources if source.active]
    return active or [None] * any(map(_is_speech, scene.detected))


def _is_speech(name: str | None) -> bool:
    return answers_to([SPEECH], name, None)


def _utterance(source_id: int | None, sound: _Sound, goes_on: bool = False) -> Iterator[Utterance]:
    """The sound as an utterance, if it is speech. If it `goes_on`, its end stays in `sound` for the next."""
    heard, first = sound.heard, sound.given
    listed = [source for each in heard for source in each.scene.sources if source.id == source_id]
    if source_id is not None and not _sounds_like_speech(listed):
        sound.heard, sound.given = heard[-round(CUT_WITHIN_SECONDS / BLOCK_SECONDS) :], 0
        return
    stretch = Stretch(heard)
    voice = voice_of(source_id, stretch)
    end = _quietest_moment(voice) if goes_on else stretch.length
    sound.heard, sound.given = heard[end // BLOCK :], end % BLOCK

    # The last direction is the surest, and is where a robot should look.
    latest = next((source for source in reversed(listed) if source.active), None)
    labels = Counter(source.label for source in listed if _is_speech(source.label))
    block = heard[0].block
    yield Utterance(
        source=source_id,
        label=max(labels, key=labels.__getitem__, default=None),
        start=round(block.start + first / RATE, 6),
        end=round(block.start + end / RATE, 6),
        stamp=None if block.stamp is None else block.stamp + first / RATE,
        azimuth=latest.azimuth if latest else None,
        world_azimuth=latest.world_azimuth if latest else None,
        mirror_probability=latest.mirror_probability if latest else None,
        pcm=voice[first:end].astype("<f4").tobytes(),
    )


def _sounds_like_speech(listed: list[Source]) -> bool:
    """From one source as its scenes list it. A brief word is often named only in the block after it."""
    if any(_is_speech(source.label) or _is_speech(source.tag) for source in listed):
        return True
    scores = [sum(score for name, score in source.scores.items() if _is_speech(name)) for source in listed]
    return sum(scores) > LIKELY_SPEECH * len(scores)


def _quietest_moment(voice: Array) -> int:
    """The sample, near the end, at which a cut is least likely to fall into a word."""
    searched = round(CUT_WITHIN_SECONDS * RATE)
    powers = voice[-searched:].reshape(-1, HOP).var(axis=1)
    quietest = int(np.convolve(powers, np.ones(QUIET_HOPS), "valid").argmin())
    return len(voice) - searched + (quietest + QUIET_HOPS // 2) * HOP
