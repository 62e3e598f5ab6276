"""Which of an input's channels are read."""

from collections.abc import Sequence

from casa.audio.blocks import choose_channels
from casa.errors import CasaError


def choose_inputs(available: int, ears: Sequence[int] | None, reference: int | None, origin: object) -> list[int]:
    """The indices of the left ear, the right ear and, if there is one, the reference.

    Of three channels, the two that are not the reference are the ears.
    """
    if reference is None:
        return choose_channels(available, ears, origin)
    if available < 3:
        raise CasaError(f"{origin}: has {available} channel(s), but --reference needs one beside the two ears")
    if reference >= available:
        raise CasaError(f"{origin}: --reference takes a number from 0 to {available - 1}")
    if ears is None and available == 3:
        ears = [each for each in range(available) if each != reference]
    chosen = choose_channels(available, ears, origin)
    if reference in chosen:
        raise CasaError(f"{origin}: --reference {reference} is one of the ears; name the loudspeaker's channel")
    return [*chosen, reference]
