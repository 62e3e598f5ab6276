"""Collections of sounds as they lie on disk: our manifest, NIGENS, ESC-50, or a folder for each class."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from casa.audio.files import SUFFIXES
from casa.conventions import class_name
from casa.errors import CasaError
from casa.sim.library import SPLITS, UNKNOWN, Entry, onset_file
from casa.storage.tables import read_table

_SPLIT_NAMES = {"val": "valid", "validation": "valid", "training": "train"} | {name: name for name in SPLITS}
_VALID_SHARE = 0.1
_TEST_SHARE = 0.2
_NIGENS_LIST = "NIGENS_8-foldSplit_fold"


def read_sounds(folder: Path) -> list[Entry]:
    """The clips of a collection. Whatever the layout, the clips of one source recording are in one split."""
    if not folder.is_dir():
        raise CasaError(f"{folder}: no such folder")
    if (folder / "manifest.csv").is_file():
        return read_manifest(folder)
    table = folder / "meta" / "esc50.csv"
    if table.is_file():
        return list(_esc50(table))
    for variant in ("_wo_timit", ""):  # the download comes without the TIMIT sentences
        lists = sorted(folder.glob(f"{_NIGENS_LIST}[1-8]{variant}.flist"))
        if lists:
            return list(_nigens(lists))
    entries = _class_folders(folder)
    if not entries:
        raise CasaError(f"{folder}: has no manifest.csv, no folders of sounds, and is neither NIGENS nor ESC-50")
    return entries


def read_manifest(folder: Path, label_column: str = "class") -> list[Entry]:
    """The rows of `folder/manifest.csv`. A group of clips from one source may not span two splits."""
    manifest = folder / "manifest.csv"
    if not manifest.is_file():
        raise CasaError(f"{folder}: has no manifest.csv")
    entries = []
    split_of: dict[str | Path, str] = {}
    for line, row in read_table(manifest, ["path", label_column, "split"]):
        split = _SPLIT_NAMES.get(row["split"].lower())
        label = class_name(row[label_column])
        path = folder / row["path"].replace("\\", "/")
        group = row.get("group") or row["path"]
        if not split:
            raise CasaError(f"{manifest}, line {line}: split {row['split']!r} is not one of {', '.join(SPLITS)}")
        for kind, source in (("group", group), ("file", path)):
            if split_of.setdefault(source, split) != split:
                raise CasaError(f"{manifest}, line {line}: the {kind} '{source}' is in two splits")
        if not label or not path.is_file():
            raise CasaError(f"{manifest}, line {line}: needs a {label_column} and an existing file ({path})")
        subtype = class_name(row.get("subtype", ""))
        licence = row.get("licence") or row.get("license", "")
        entries.append(Entry(path, label, split, subtype, group, licence))
    if not entries:
        raise CasaError(f"{manifest}: has no rows")
    return entries


def sound_files(folder: Path) -> list[Path]:
    """The sound and video files at any depth below a folder, sorted, without hidden ones."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file())
    return sorted(path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts))


def _esc50(table: Path) -> Iterator[Entry]:
    """Fold 4 validates and fold 5 tests. A recording that is in two folds goes with its first."""
    split_of: dict[str, str] = {}
    for line, row in read_table(table, ["filename", "fold", "category", "src_file"]):
        path = table.parent.parent / "audio" / row["filename"]
        if not path.is_file():
            raise CasaError(f"{table}, line {line}: no such file ({path})")
        split = split_of.setdefault(row["src_file"], {"4": "valid", "5": "test"}.get(row["fold"], "train"))
        yield Entry(path, class_name(row["category"]), split, group=row["src_file"], licence="CC BY-NC 3.0")


def _nigens(lists: list[Path]) -> Iterator[Entry]:
    """Fold 6 validates, and folds 7 and 8 test. The two kinds of scream are one class."""
    for listing in lists:
        split = {"6": "valid", "7": "test", "8": "test"}.get(listing.name[len(_NIGENS_LIST)], "train")
        for line in filter(str.strip, listing.read_text("utf-8-sig", "replace").splitlines()):
            path = listing.parent.joinpath(*line.strip().replace("\\", "/").split("/")[-2:])
            subtype = _folder_class(path.parent.name)
            if not path.is_file():
                raise CasaError(f"{listing}: no such file ({path})")
            if subtype != UNKNOWN and not onset_file(path):
                raise CasaError(f"{path}: its onset file {path.name}.txt is missing")
            label = "scream" if subtype.endswith("_scream") else subtype
            yield Entry(path, label, split, subtype, str(path), "CC BY-NC-ND 4.0")


def _folder_class(name: str) -> str:
    """`femaleSpeech` and `Female speech` are `female_speech`."""
    return class_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def _class_folders(folder: Path) -> list[Entry]:
    """`[SPLIT/]CLASS/[SOURCE/]CLIP`. Clips of one SOURCE, and copies of one file, are a group."""
    entries = []
    group_of_content: dict[str, str] = {}
    for child in sorted(each for each in folder.iterdir() if each.is_dir() and not each.name.startswith(".")):
        split = _SPLIT_NAMES.get(child.name.lower(), "")
        for path in sound_files(child):
            label, *rest = path.relative_to(child if split else folder).parts
            if not rest:
                raise CasaError(f"{path}: is in no class's folder")
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()
            group = rest[0].lower() if len(rest) > 1 else content
            group_of_first_copy = group_of_content.setdefault(content, group)
            entries.append((Entry(path, _folder_class(label), split, group=group), group_of_first_copy))
    return _with_splits(_joined_groups(entries))


def _joined_groups(entries: list[tuple[Entry, str]]) -> list[Entry]:
    """Each entry comes with the group of its file's first copy, which its own group joins."""
    parent: dict[str, str] = {}

    def root(group: str) -> str:
        while group in parent:
            group = parent[group]
        return group

    for entry, twin in entries:
        roots = sorted({root(entry.group), root(twin)})
        if len(roots) == 2:
            parent[roots[1]] = roots[0]
    return [replace(entry, group=root(entry.group)) for entry, _ in entries]


def _with_splits(entries: list[Entry]) -> list[Entry]:
    """About 70, 10 and 20 % of the groups, by a hash of each, so that new clips do not move the old ones."""
    fixed: dict[str, str] = {}
    for entry in entries:
        if entry.split and fixed.setdefault(entry.group, entry.split) != entry.split:
            raise CasaError(f"{entry.path}: its source, or a copy of it, is also in the split '{fixed[entry.group]}'")
    draws = {entry.group: _draw(entry.group) for entry in entries}
    test_share = 0 if "test" in fixed.values() else _TEST_SHARE
    split_of = {group: _drawn_split(draw, test_share) for group, draw in draws.items()}
    if "valid" not in fixed.values():  # `train` and `test` folders alone: some of `train` validates
        split_of |= {group: "train" for group in fixed if split_of[group] == "test"}
        fixed = {group: split for group, split in fixed.items() if split != "train"}
    split_of |= fixed
    for label in sorted({entry.label for entry in entries}):
        groups = {entry.group for entry in entries if entry.label == label}
        free = sorted(groups - set(fixed), key=lambda group: draws[group])
        _fill_empty_splits(free, split_of, [split for split in SPLITS if split not in fixed.values()])
    return [replace(entry, split=split_of[entry.group]) for entry in entries]


def _draw(group: str) -> float:
    """A number from 0 to 1 that depends on the name alone."""
    return int(hashlib.sha256(group.encode(errors="replace")).hexdigest(), 16) / 2**256


def _drawn_split(draw: float, test_share: float) -> str:
    if draw >= 1 - test_share:
        return "test"
    return "valid" if draw >= 1 - test_share - _VALID_SHARE else "train"


def _fill_empty_splits(groups: list[str], split_of: dict[str, str], splits: list[str]) -> None:
    """A small class must not go without training or validation by chance."""
    for needy in splits:
        members = {split: [group for group in groups if split_of[group] == split] for split in SPLITS}
        more_needed = SPLITS[: SPLITS.index(needy)]  # these keep their last group
        spare = [some for split, some in members.items() if len(some) > (1 if split in more_needed else 0)]
        if not members[needy] and spare:
            split_of[max(spare, key=len)[-1]] = needy
