"""`casa plot`."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from casa.audio.blocks import Blocker
from casa.audio.files import AudioFile
from casa.errors import CasaError, needing_extra
from casa.launch.assembly.options import Options
from casa.launch.assembly.recordings import Recording
from casa.launch.outputs.event_lists import all_events
from casa.launch.outputs.reporting import Troubles, with_progress
from casa.messages import tell
from casa.records import Event, Record
from casa.storage.files import readable_name
from casa.storage.outputs import whole_file
from casa.storage.sessions import TRUTH, NoAudio, StoredSession

with needing_extra("`casa plot`", "report"):
    from casa.launch.outputs.session_plot import Heard, Spectrogram, write_figure

SUFFIXES = (".png", ".svg", ".pdf")


def plot(path: Path, out: Path | None, options: Options) -> None:
    """Draw a recording, or a session. That is analysed anew only if an option asks for something else."""
    out = out or Path(f"{path.resolve().stem}.png")
    if out.suffix.lower() not in SUFFIXES:
        raise CasaError(f"--out must end in one of {', '.join(SUFFIXES)}")
    session = StoredSession(path) if path.is_dir() else None
    truth = session.records(TRUTH) if session else ()
    with whole_file(out) as partial:
        if session and options == Options():
            spectrogram = _stored_sound(session)
            heard = Heard(itertools.chain(_logged(session), truth))
        else:
            spectrogram = Spectrogram()
            heard = Heard(itertools.chain(_analysed(path, options, spectrogram), truth))
        if not heard.noses:
            raise CasaError(f"{path}: has no scenes to draw")
        write_figure(heard, spectrogram, readable_name(path.resolve().name), partial)
    tell(f"wrote {out}")


def _analysed(path: Path, options: Options, spectrogram: Spectrogram) -> Iterator[Record]:
    recording = Recording(path, options)
    with recording.session([Troubles(readable_name(path))]) as session:
        for arrival in with_progress(recording.arrivals(), recording.blocks, "analysing"):
            if arrival.block:
                spectrogram.add(arrival.block)
            yield from session.step(arrival).records
        yield from session.finish().records


def _logged(session: StoredSession) -> Iterator[Record]:
    """With the events that a kill left open."""
    yield from (record for record in session.records() if not isinstance(record, Event))
    yield from all_events(session)


def _stored_sound(session: StoredSession) -> Spectrogram | None:
    """None for a session whose audio was not kept, or is gone."""
    with suppress(NoAudio):
        audio = AudioFile(session.find_audio(), session.description.channels, session.description.reference)
        blocker = Blocker(audio.rate)
        spectrogram = Spectrogram()
        arrivals = itertools.chain.from_iterable(blocker.push(chunk[:, :2]) for chunk in audio.chunks())
        for arrival in itertools.chain(arrivals, blocker.finish()):
            assert arrival.block
            spectrogram.add(arrival.block)
        return spectrogram
    return None
