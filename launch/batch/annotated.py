"""Finds the annotation files that belong to each recording."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from casa.audio.files import SUFFIXES as AUDIO_SUFFIXES
from casa.errors import CasaError
from casa.launch.batch.inputs import find_inputs, holds_recordings
from casa.storage.data_sets import IMAGES_SUFFIX, MANIFEST, YAW_SUFFIX

SUFFIXES = (".csv", ".txt", ".tsv", ".ann")


@dataclass(frozen=True)
class Item:
    """What is scored as one."""

    name: Path
    """Its place within its folder, without a suffix."""
    recording: Path | None = None

    @property
    def yaw(self) -> Path | None:
        """The table of the head's direction that lies beside the recording, if there is one."""
        table = self.recording and self.recording.with_name(self.name.name + YAW_SUFFIX)
        return table if table and table.is_file() else None


class AnnotationFolder:
    """The annotation files at any depth below a folder, but for those in the folders that are `left_out`."""

    def __init__(self, folder: Path, left_out: Sequence[Path] = ()) -> None:
        if not folder.is_dir():
            raise CasaError(f"{folder}: no such folder")
        self.folder = folder
        self.files: dict[Path, list[Path]] = defaultdict(list)
        """By the name of their item."""
        for path in _annotation_files(folder, {each.resolve() for each in left_out}):
            self.files[_item_name(path.relative_to(folder))].append(path)
        self._namesakes: dict[str, list[Path]] = defaultdict(list)
        for name in self.files:
            self._namesakes[name.name].append(name)

    def of_each(self, items: Sequence[Item], kind: str) -> list[list[Path]]:
        """Each item's files: those at the same place within the folder, or else the only ones of its name."""
        names = [self._name_here(item.name) for item in items]
        missing = [item for item, name in zip(items, names, strict=True) if name is None]
        if missing:
            more = f", nor for {len(missing) - 1} more" if len(missing) > 1 else ""
            stem = missing[0].name.name
            raise CasaError(f"{self.folder}: has no {kind} for {missing[0].name} ({stem}.csv or {stem}.txt){more}")
        owners: dict[Path | None, Item] = {}
        for item, name in zip(items, names, strict=True):
            if (owner := owners.setdefault(name, item)) != item:
                both = f"{owner.recording or owner.name} and {item.recording or item.name}"
                raise CasaError(f"{both} would share the {kind} {self.files[name or Path()][0]}")
        return [self.files[name] for name in names if name]

    def _name_here(self, name: Path) -> Path | None:
        if name in self.files:
            return name
        namesakes = self._namesakes.get(name.name, [])
        if len(namesakes) > 1:
            first, second, *_ = (self.files[each][0] for each in namesakes)
            raise CasaError(f"{first} and {second} may both belong to {name}; lay the folders out alike")
        return next(iter(namesakes), None)


def find_items(folder: Path, truth: AnnotationFolder, needs_audio: bool, outputs: Sequence[Path]) -> list[Item]:
    """The folder's recordings. Where it has none and none are needed, each annotation stands for one."""
    if not folder.is_dir():
        raise CasaError(f"{folder}: no such folder")
    if needs_audio or holds_recordings(folder):
        recordings = find_inputs([folder], outputs, companions=(*SUFFIXES, ".toml", IMAGES_SUFFIX))
        return [Item(_without_suffix(path, folder), path) for path in recordings]
    if not truth.files:
        raise CasaError(f"{truth.folder}: holds no annotations")
    return [Item(name) for name in truth.files]


def _without_suffix(recording: Path, folder: Path) -> Path:
    if recording == folder:
        raise CasaError(f"{folder}: is one session; name the folder that holds it and its annotation")
    name = recording.relative_to(folder)
    return name if recording.is_dir() else name.with_suffix("")


def _annotation_files(folder: Path, left_out: set[Path]) -> Iterator[Path]:
    for parent, folders, files in folder.walk():
        folders[:] = sorted(each for each in folders if each[0] != "." and (parent / each).resolve() not in left_out)
        for name in sorted(files):
            is_other_table = name == MANIFEST or name.endswith(YAW_SUFFIX)
            if name.lower().endswith(SUFFIXES) and name[0] != "." and not is_other_table:
                yield parent / name


def _item_name(path: Path) -> Path:
    """`take.txt` and `take.wav.txt` both belong to `take`."""
    name = path.with_suffix("")
    return name.with_suffix("") if name.suffix.lower() in AUDIO_SUFFIXES else name
