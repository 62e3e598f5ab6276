"""The options that all kinds of session share, and the listener and outputs that follow from them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from casa.conventions import class_name
from casa.engine.scheduler import Scheduler
from casa.engine.session import Session, Sink
from casa.errors import CasaError, require_unused
from casa.heads import bare_pair, load_head
from casa.hypotheses import Hypothesis
from casa.knowledge import Setup
from casa.knowledge_sources.identification.detectors import Detector
from casa.launch.assembly.preset import Preset, load_preset
from casa.storage.arrays import ArrayWriter
from casa.storage.noise_profile import read_profile
from casa.storage.sessions import SessionWriter, describe
from casa.storage.streams import StreamWriter


@dataclass(frozen=True)
class Options:
    """Named as on the command line. None means the default, or what a stored session used."""

    preset: str | Path | None = None
    head: str | Path | None = None
    mic_spacing: float | None = None
    profile: str | Path | None = None
    trust_channels: bool = False
    channels: tuple[int, int] | None = None
    yaw: str | Path | None = None
    strategy: str | None = None
    attend: str | None = None
    extract: tuple[str, ...] = ()
    out: str | Path | None = None
    streams: str | Path | None = None
    save: tuple[str, ...] = ()

    @property
    def folders(self) -> list[Path]:
        """Those that a session fills."""
        return [Path(folder) for folder in (self.out, self.streams) if folder]

    def with_absolute_paths(self) -> "Options":
        """For a process that works in another directory."""
        names = ["head", "profile", "yaw", "out", "streams", *["preset"] * Path(self.preset or "").is_file()]
        placed: dict[str, Any] = {name: Path(path).absolute() for name in names if (path := getattr(self, name))}
        return replace(self, **placed)

    def setup(self, base: Setup) -> Setup:
        if self.head and self.mic_spacing is not None:
            raise CasaError("give either --head or --mic-spacing")
        head = load_head(Path(self.head)) if self.head else base.head
        return replace(
            base,
            head=head if self.mic_spacing is None else bare_pair(self.mic_spacing),
            own_noise=read_profile(Path(self.profile)) if self.profile else base.own_noise,
            trust_channels=base.trust_channels or self.trust_channels,
        )

    def chosen_preset(self, stored: Preset | None = None) -> Preset:
        preset = stored if stored and not self.preset else load_preset(self.preset or "default")
        if self.attend:
            preset = preset.changed("head_control", strategy="face", attend=class_name(self.attend))
        if self.strategy:
            preset = preset.changed("head_control", strategy=self.strategy.lower())
        if self.extract:
            preset = preset.changed("extractor", enabled=True, labels=list(map(class_name, self.extract)))
        return preset


def open_session(
    options: Options,
    setup: Setup,
    preset: Preset,
    sinks: list[Sink],
    live: bool = False,
    keep_audio: bool = False,
    **description: Any,
) -> Session:
    """Checks everything first, so that a mistake leaves no folder behind. `sinks` come after the files."""
    sources = preset.build(setup)
    classes = [name for each in sources.values() if isinstance(each, Detector) for name in each.calibration.classes]
    if options.attend and class_name(options.attend) not in classes:
        raise CasaError(f"--attend: unknown class '{options.attend}'; valid: {', '.join(dict.fromkeys(classes))}")
    kinds = [kind for source in sources.values() for kind in source.gives if issubclass(kind, Hypothesis)]
    savable = {kind.name: kind for kind in kinds if kind.name}
    if unknown := [name for name in options.save if name not in savable]:
        raise CasaError(f"--save: no stage gives '{unknown[0]}'; valid: {', '.join(savable)}")
    if options.save and not options.out:
        raise CasaError("--save needs --out DIR")
    saved = [savable[name] for name in dict.fromkeys(options.save)]
    asked_for = [*saved, *(kind for sink in sinks for kind in sink.asks_for)]
    asked_for += [kind for sink in sinks for kind in sink.would_like if kind in kinds]
    scheduler = Scheduler(sources, [*asked_for, *(StreamWriter.asks_for if options.streams else ())], live)
    for folder in options.folders:
        require_unused(folder)
    files: list[Sink] = []
    if options.out:
        stored = describe(setup, preset=preset.lines, models=preset.model_hashes(), **description)
        files.append(SessionWriter(Path(options.out), stored, setup.head, keep_audio))
        files.append(ArrayWriter(Path(options.out) / "arrays", saved))
    if options.streams:
        files.append(StreamWriter(Path(options.streams)))
    return Session(scheduler, files + sinks)
