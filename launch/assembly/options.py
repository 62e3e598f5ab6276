"""The options that all kinds of session share, and the set-up and preset that follow from them."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from casa.errors import CasaError
from casa.heads import bare_pair, load_head
from casa.knowledge import Setup
from casa.launch.assembly.preset import Preset, load_preset
from casa.storage.noise_profile import read_profile


@dataclass(frozen=True)
class Sensitivity:
    """How readily sounds are named, from 0 to 1. What is not given stays as the preset has it."""

    overall: float | None = None
    by_name: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Options:
    """What `keywords.Keywords` describes, in one spelling. None means the default, or what a stored session used."""

    preset: str | Path | None = None
    head: str | Path | None = None
    mic_spacing: float | None = None
    profile: str | Path | None = None
    trust_channels: bool = False
    channels: tuple[int, int] | None = None
    reference: int | None = None
    yaw: str | Path | None = None
    strategy: str | None = None
    attend: tuple[str, ...] = ()
    neck_speed: float | None = None
    extract: tuple[str, ...] = ()
    alert: tuple[str, ...] = ()
    sensitivity: Sensitivity = field(default_factory=Sensitivity)
    tagger: str | Path | None = None
    out: str | Path | None = None
    streams: str | Path | None = None
    utterances: str | Path | None = None
    save: tuple[str, ...] = ()

    @property
    def folders(self) -> list[Path]:
        """The folders that a session fills."""
        return [Path(folder) for folder in (self.out, self.streams, self.utterances) if folder]

    def with_absolute_paths(self) -> Options:
        """The same options, for a process that works in another directory."""
        names = ["head", "profile", "yaw", "tagger", "out", "streams", "utterances"]
        if self.preset and Path(self.preset).is_file():
            names.append("preset")
        paths: dict[str, Any] = {name: Path(getattr(self, name)).absolute() for name in names if getattr(self, name)}
        return replace(self, **paths)

    def setup(self, base: Setup) -> Setup:
        """`base`, with the head, the neck's speed, the noise profile and the trust that these options give."""
        if self.head and self.mic_spacing is not None:
            raise CasaError("give either --head or --mic-spacing")
        head = base.head
        if self.head:
            head = load_head(Path(self.head))
        elif self.mic_spacing is not None:
            head = bare_pair(self.mic_spacing)
        own_noise = read_profile(Path(self.profile)) if self.profile else base.own_noise
        neck = base.neck.model_copy(update={"speed": self.neck_speed}) if base.neck and self.neck_speed else base.neck
        trust_channels = base.trust_channels or self.trust_channels
        return replace(base, head=head, neck=neck, own_noise=own_noise, trust_channels=trust_channels)

    def chosen_preset(self, stored: Preset | None = None) -> Preset:
        """The named preset, or else a session's `stored` one, or else the default, with these options on its lines."""
        preset = stored.upgraded() if stored and not self.preset else load_preset(self.preset or "default")
        if self.attend:
            preset = preset.changed("head_control", strategy="face", attend=list(self.attend))
        if self.strategy:
            preset = preset.changed("head_control", strategy=self.strategy)
        if self.extract:
            preset = preset.changed("extractor", enabled=True, labels=list(self.extract))
        if self.utterances:
            preset = preset.changed("utterances", enabled=True)
        if self.alert:
            preset = preset.changed("alerts", names=list(self.alert))
        if self.sensitivity.overall is not None:
            preset = preset.changed("naming", sensitivity=self.sensitivity.overall)
        if self.sensitivity.by_name:
            preset = preset.changed("naming", sensitivities=self.sensitivity.by_name)
        if self.tagger:
            preset = preset.changed("tagger", enabled=True, file=str(Path(self.tagger).absolute()))
        return preset
