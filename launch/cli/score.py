"""`casa score`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from casa.conventions import BLOCK_SECONDS
from casa.errors import CasaError
from casa.knowledge import Setup
from casa.launch.assembly.options import Options
from casa.launch.batch.annotated import AnnotationFolder, Item, find_items
from casa.launch.batch.finished import FinishedJobs
from casa.launch.batch.jobs import Workers
from casa.launch.outputs.reporting import with_progress
from casa.launch.outputs.results import Results, report
from casa.messages import tell
from casa.models.evaluation import class_maps
from casa.models.evaluation.agreement import Rules, score_by_class
from casa.models.evaluation.annotations import Annotation, read_annotation
from casa.models.evaluation.class_maps import ClassMap, load_class_map, require_unambiguous
from casa.models.evaluation.glossary import recording_terms
from casa.models.evaluation.measures import OF_PLACES, OF_SPANS
from casa.models.evaluation.scoring import Tally
from casa.models.evaluation.summary import Group, summarise
from casa.sim.library import UNKNOWN
from casa.storage.data_sets import CLASS_MAP
from casa.storage.files import readable_name

NO_CLASS = {UNKNOWN, "unknown"}
"""What casa's data sets and exports call a sound that has no class."""
CAVEAT = "They take the recordings to be independent of each other."
MOST_NAMED = 20
Scores = list[dict[str | None, Tally] | None]
"""For each item, its tallies by class; None where it failed."""


@dataclass(frozen=True)
class Request:
    """What is scored against what."""

    folder: Path
    truth: Path | None
    presets: Sequence[str]
    predictions: Sequence[Path]
    class_map: str | None
    rules: Rules


def score(request: Request, options: Options, as_json: bool, out: Path | None, workers: Workers) -> None:
    """Score each preset and each folder of predictions, and report the figures. The first is compared with the rest."""
    presets = list(dict.fromkeys(request.presets or ([] if request.predictions else ["default"])))
    predictions = {readable_name(folder): folder for folder in request.predictions}
    if both := predictions.keys() & presets:
        raise CasaError(f"'{min(both)}' names both a preset and a folder; give the folder as an absolute path")
    out = out or Path(f"{request.folder.resolve().name}-scores")
    annotations = AnnotationFolder(request.truth or request.folder, [*request.predictions, out])
    items = find_items(request.folder, annotations, bool(presets), [out])
    judge = _Judge(items, annotations, request.class_map, request.rules)

    # Whatever can be wrong with a file or an option is found before the folder is made and the long work begins.
    of_files = {name: judge.score_files(AnnotationFolder(folder)) for name, folder in predictions.items()}
    listeners = {name: _checked(replace(options, preset=name)) for name in presets}
    with closing(FinishedJobs(out, "score")) as finished:
        scores = {name: list(judge.score_preset(own, workers, finished)) for name, own in listeners.items()} | of_files
        whole = [index for index in range(len(items)) if all(own[index] for own in scores.values())]
        judge.tell_what_was_left_out()
        if whole:
            report(_results(request, judge, scores, whole), out, as_json)
    if len(whole) < len(items):
        raise CasaError(f"{len(items) - len(whole)} of {len(items)} recordings failed, and are left out")


class _Judge:
    """Reads every annotation once at the start, to check it and to learn the classes. It keeps only their paths."""

    def __init__(self, items: list[Item], annotations: AnnotationFolder, class_map: str | None, rules: Rules) -> None:
        self.items = items
        self._rules = rules
        self._files = annotations.of_each(items, "annotation")
        self.without_directions: Path | None = None
        """The first annotation or prediction that has none."""
        self.is_folded = False
        first_files: dict[str, Path] = {}
        for files in self._files:
            truth = self._read(files)
            self.is_folded |= truth.is_folded
            first_files = dict.fromkeys(truth.names, files[0]) | first_files
        beside = annotations.folder / CLASS_MAP
        self._map = class_map or (str(beside) if beside.is_file() else None)
        self._known = _mapped_classes(self._map, first_files) if self._map else _annotated_classes(first_files)
        self.classes = ClassMap({name: each for name, each in self._known.aliases.items() if name not in NO_CLASS})
        if not self.classes.aliases:
            raise CasaError(f"{annotations.folder}: no annotation has a class to score; name them with --class-map")
        self._names_met = set(first_files)
        self._notices: dict[str, set[Path]] = defaultdict(set)

    def score_files(self, predictions: AnnotationFolder) -> Scores:
        """Another system's answers. An empty file says that it heard nothing."""
        scores: Scores = []
        for own, theirs in zip(self._files, predictions.of_each(self.items, "prediction"), strict=True):
            said = self._read(theirs, may_be_empty=True)
            self._names_met |= said.names
            scores.append(self._score(read_annotation(own), said.renamed(self.classes.class_of)))
        return scores

    def score_preset(
        self, options: Options, workers: Workers, finished: FinishedJobs
    ) -> Iterator[dict[str | None, Tally] | None]:
        """casa's own answers. Those that are `finished` are not computed again."""
        from casa.launch.batch.answers import Answer, answer_jobs  # scoring files needs none of the stages

        jobs = list(answer_jobs(self.items, options, on_cluster=bool(workers.scheduler)))
        outcomes = with_progress(workers.run(jobs, finished), len(jobs), "analysing")
        for item, files, outcome in zip(self.items, self._files, outcomes, strict=True):
            answer = None if outcome.error else Answer.of(outcome)
            truth = read_annotation(files)
            if error := outcome.error or (answer and _misfit(truth, files[0], answer.seconds)):
                tell(error)
                yield None
                continue
            assert answer and item.recording
            self._names_met |= answer.labels
            for notice in answer.notices:
                self._notices[notice].add(item.recording)
            yield self._score(truth, answer.annotation(self.classes))

    def tell_what_was_left_out(self) -> None:
        """And the troubles of the recordings, each once."""
        for notice, recordings in self._notices.items():
            tell(f"{_some_of(sorted(recordings), 1)}: {notice}")
        if not self._map and any(map(str.isdecimal, self._names_met)):
            tell("class numbers are read as DCASE's since 2022; for others, give --class-map")
        names = sorted(name for name in self._names_met - NO_CLASS if not self._known.class_of(name))
        if names:
            tell(f"not scored, since they are not among the classes (see --class-map): {_some_of(names, MOST_NAMED)}")
        if self.without_directions:
            tell(f"directions are not scored, since {self.without_directions} has none")

    def _read(self, files: list[Path], may_be_empty: bool = False) -> Annotation:
        annotation = read_annotation(files, may_be_empty)
        if annotation.places is None:
            self.without_directions = self.without_directions or files[0]
        return annotation

    def _score(self, truth: Annotation, said: Annotation) -> dict[str | None, Tally]:
        return score_by_class(truth.renamed(self.classes.class_of), said, self._rules)


def _mapped_classes(class_map: str, annotated: Collection[str]) -> ClassMap:
    classes = load_class_map(class_map)
    require_unambiguous(classes, class_map)
    if set(annotated) - NO_CLASS and not any(map(classes.class_of, annotated)):
        raise CasaError(f"{class_map}: has none of the annotations' classes, such as '{min(annotated)}'")
    return classes


def _annotated_classes(first_files: dict[str, Path]) -> ClassMap:
    """The annotations' own names, each given with the first file that has it. Numbers are DCASE's."""
    dcase = load_class_map(class_maps.DEFAULT)
    numbers = sorted(filter(str.isdecimal, first_files))
    for number in numbers:
        if not dcase.class_of(number):
            raise CasaError(f"{first_files[number]}: DCASE has had no class {number} since 2022; give --class-map")
    names = {dcase.class_of(name) if name in numbers else name for name in first_files}
    return ClassMap({name: dcase.aliases.get(name, []) for name in sorted(filter(None, names))})


def _checked(options: Options) -> Options:
    """A mistake in the options is told once, not for each recording."""
    options.chosen_preset().build(options.setup(Setup()))
    return options


def _misfit(truth: Annotation, file: Path, seconds: float) -> str | None:
    latest = max((span.onset for span in truth.spans), default=0)
    if latest > seconds + BLOCK_SECONDS:
        return f"{file}: an event starts at {latest:g} s, but the recording lasts {seconds:g} s"
    return None


def _results(request: Request, judge: _Judge, scores: dict[str, Scores], whole: list[int]) -> Results:
    """Of the items that are `whole`, which have failed nowhere. A class's rows count those in which it occurs."""
    kept = {condition: [own[index] or {} for index in whole] for condition, own in scores.items()}
    groups = []
    for name in (None, *sorted(judge.classes.aliases)):
        members = [index for index in range(len(whole)) if any(name in own[index] for own in kept.values())]
        tallies = {each: [own[index].get(name, Counter()) for index in members] for each, own in kept.items()}
        if members:
            groups.append(Group(name and "class", name or "all", list(map(str, members)), tallies))
    first, *others = scores
    measures = OF_SPANS if judge.without_directions else OF_PLACES + OF_SPANS
    rows = summarise(measures, groups, {first: []} | {other: [first] for other in others})
    rules = request.rules
    facts = {
        "Recordings": f"{len(whole)} of {len(judge.items)} in {readable_name(request.folder)}",
        "Annotations": readable_name(request.truth or request.folder),
        "Classes": ", ".join(sorted(judge.classes.aliases)),
    }
    terms = recording_terms(rules, rules.angles or ("lateral" if judge.is_folded else "sphere"))
    return Results(f"Scores: {readable_name(request.folder)}", facts, rows, "recordings", CAVEAT, terms=terms)


def _some_of(names: Sequence[object], most: int) -> str:
    return ", ".join(map(str, names[:most])) + (f" and {len(names) - most} more" if len(names) > most else "")
