"""What a report calls each measure and each tag of the scenes. docs/measures.md has the details."""

from typing import NamedTuple

from casa.models.evaluation.agreement import Angles, Rules
from casa.models.evaluation.scoring import PLACEMENT_BINS

SHARE = "0 to 1"


class Term(NamedTuple):
    """A measure in plain words."""

    title: str
    unit: str
    definition: str

    @property
    def label(self) -> str:
        """For an axis."""
        return f"{self.title} ({self.unit})"


TERMS = {
    "true_count": Term("True number of sources", "sources", "The mean number of active sources."),
    "count_right": Term("Count right", SHARE, "The share of half-second blocks with the right number of sources."),
    "count_bias": Term("Count bias", "sources", "The mean estimated number of sources less the mean true number."),
    "worst_count_bias": Term("Worst count bias", "sources", "The count bias of the scene where it is largest."),
    "worst_count_bias_40db": Term(
        "Worst count bias at 40 dB", "sources", "The same, with a source active within 40 dB of its loudest block."
    ),
    "azimuth_error": Term(
        "Direction error", "degrees", "The mean angle between found and true sources, whatever their class."
    ),
    "f10": Term("F of directions", SHARE, "F, where a hit is a source within 10° of a true one."),
    "reversals": Term(
        "Front-back reversals", SHARE, "The share of sources away from the ears that have front and back exchanged."
    ),
    "expected_reversals": Term(
        "Expected reversals", SHARE, "The mean mirror probability of the sources that are judged for reversals."
    ),
    "ghosts": Term("Blocks with a ghost", SHARE, "The share of blocks with a source that is not there."),
    "id_switches": Term("Id switches", "per source and minute", "How often a true source gets another id."),
    "seconds_to_face": Term(
        "Time to face a talker", "s", "The median time from a talker's start until the nose stays within 10°."
    ),
    "faced": Term("Talkers faced", SHARE, "The share of talkers who are faced at all."),
    "hit_rate": Term("Hit rate", SHARE, "The share of the target's active blocks in which its class is detected."),
    "false_alarm_rate": Term("False alarm rate", SHARE, "The share of silent classes that are detected in a block."),
    "bac": Term("Balanced accuracy", SHARE, "The mean of sensitivity and specificity. Guessing gives 0.5."),
    "bac2": Term("BAC2", SHARE, "Like balanced accuracy, but lower if sensitivity and specificity differ."),
    "event_error_rate": Term(
        "Event error rate", "per true event", "Missed, false and misnamed events. An onset may be 500 ms off."
    ),
    "event_f": Term("F of events", SHARE, "F, where a hit has the right class and an onset within 500 ms."),
    "inactivity": Term("Idle weights", SHARE, "The share of a frame detector's weights that are smaller than 0.01."),
    "localized_f20": Term(
        "Localized F", SHARE, "F of blocks, where a hit has the right class and lies within 20°; a mean over classes."
    ),
    "localization_error": Term(
        "Localization error", "degrees", "The mean angle between found and true sources of the same class."
    ),
    "localization_recall": Term(
        "Localization recall", SHARE, "The share of true sources with a found one of their class, however far away."
    ),
    "sensitivity": Term("Sensitivity", SHARE, "How often the stream nearest to the target has the target's class."),
    "specificity_pp": Term(
        "Specificity, target present", SHARE, "How often the other streams lack the target's class while it sounds."
    ),
    "specificity_npp": Term("Specificity, class absent", SHARE, "How often a stream lacks a class that is not there."),
    "stream_bac": Term(
        "Balanced accuracy of streams", SHARE, "Half the sensitivity plus a quarter of each of the two specificities."
    ),
    "time_bac": Term("Balanced accuracy of blocks", SHARE, "A block is positive if any of its streams is."),
    "time_bac2": Term("BAC2 of blocks", SHARE, "BAC2, where a block is positive if any of its streams is."),
    "bapr": Term(
        "Best-assignment rate", SHARE, "The share of detections in which only the nearest stream is positive."
    ),
    "nep": Term("Excess positives", "streams", "Positive streams other than the nearest, for each detection."),
    "placement_error": Term(
        "Placement error", "degrees", "The mean angle between the positive streams and the target."
    ),
    **{
        f"placement_to_{high}": Term(
            f"Positive streams at {low} to {high}°", SHARE, "The share of streams there with the target's class."
        )
        for low, high in zip((0, *PLACEMENT_BINS), PLACEMENT_BINS, strict=False)
    },
    "found": Term("Sounds found", SHARE, "The share of a class's clips that get its label within 20°."),
    "misnamed": Term("Unknown sounds misnamed", SHARE, "The share of clips of no class that get a class."),
    "false_urgent_an_hour": Term(
        "False urgent reports", "per hour", "Reports of alarm, baby, crash, fire or scream among sounds of no class."
    ),
    "right_tags": Term("Right tags", SHARE, "The share of a tag's clips that get it, or a narrower one, within 20°."),
    "sdri": Term("SDR gain", "dB", "The extracted class's signal-to-distortion ratio less that of the mixture."),
    "si_sdri": Term("Scale-invariant SDR gain", "dB", "The gain in SDR, where the output may have any overall level."),
    "stream_sdri": Term("SDR gain of the stream", "dB", "The gain in SDR of the stream nearest to the target."),
    "ca_sdri": Term("Class-aware SDR gain", "dB", "The mean gain in SDR, where a missed or false class counts 0 dB."),
    "itd_error_us": Term("ITD error", "µs", "The error of the extracted sound's time difference between the ears."),
    "ild_error_db": Term("ILD error", "dB", "The error of the extracted sound's level difference between the ears."),
}
TAG_LABELS = {
    "snr": "Target's level above each other sound (dB)",
    "sources": "Number of sources",
    "spacing": "Angle between the sources (degrees)",
    "mode": "Arrangement of the sources",
}


_ANGLES = {
    "sphere": "Angles are taken on the sphere.",
    "azimuth": "Angles are differences of azimuth.",
    "lateral": "Angles are taken with the rear folded onto the front.",
}


def recording_terms(rules: Rules, angles: Angles) -> dict[str, Term]:
    """The measures of annotated recordings, as they are under these rules."""
    hit = f"A hit has the right class and lies within 20°. {_ANGLES[angles]}"
    segments = f"A class is active in each segment of {rules.segment:g} s that one of its events touches."
    events = f"A hit has the right class, and an onset within {rules.collar:g} s."
    if rules.offsets is not None:
        events += f" Its offset lies within that too, or within {rules.offsets:.0%} of the event's length."
    if rules.join is not None:
        events += f" Events of a class count as one where at most {rules.join:g} s lie between them."
    return TERMS | {
        "localized_f20": Term("Localized F", SHARE, f"F of 100 ms frames, as a mean over the classes. {hit}"),
        "localized_error_rate": Term(
            "Localized error rate", "per true source", f"Missed, false and misnamed sources in 100 ms frames. {hit}"
        ),
        "segment_f": Term("F of segments", SHARE, f"F over all classes together. {segments}"),
        "segment_error_rate": Term(
            "Segment error rate", "per active class", f"Missed, false and exchanged classes. {segments}"
        ),
        "event_f": Term("F of events", SHARE, f"F over all classes together. {events}"),
        "event_error_rate": Term("Event error rate", "per true event", f"Missed, false and misnamed events. {events}"),
    }


def tag_label(tag: str) -> str:
    """For an axis. Most tags, such as `class`, are plain words already."""
    return TAG_LABELS.get(tag, tag.capitalize())
