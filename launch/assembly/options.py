"""The options that all kinds of session share, and the set-up and preset that follow from them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from casa.conventions import class_name
from casa.errors import CasaError
from casa.heads import bare_pair, load_head
from casa.knowledge import Setup
from casa.launch.assembly.preset import Preset, load_preset
from casa.storage.noise_profile import read_profile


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
