"""Live audio from a stream address, through PyAV. Import it only when such an address is met.

An address may hold a password, or a key in its path or query. So nothing but its scheme, host and port is ever shown,
and PyAV's errors, which quote it, are never passed on.
"""

import re
import ssl
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

import av

from casa.audio.blocks import check_rate
from casa.audio.channels import choose_inputs
from casa.audio.chunks import BackgroundReader, Chunk, Delivery, Loss
from casa.audio.compressed import CONTAINERS, decoded_frames, frame_samples
from casa.errors import CasaError

SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "tcp", "udp")
OPENING_SECONDS = 15.0
DEAD_AFTER_SECONDS = 5.0
"""A connection that gives nothing for so long is made anew."""
RETRY_SECONDS = (0.5, 5.0)
"""The first and the longest wait before connecting again. It doubles with each failure."""
PROBING_MICROSECONDS = 200_000
"""How much of a stream FFmpeg may hold back to learn its format. Its own choice is 5 s."""
QUEUED_FRAMES = 1_000

# Every connection gets the options of all protocols, since a server may redirect to another.
warnings.filterwarnings("ignore", category=av.UnusedOptionWarning, module=__name__)


def public_name(address: str) -> str:
    """`rtsp://user:secret@camera:554/key` is `rtsp://camera:554`."""
    scheme, _, rest = address.partition("://")
    authority = re.split(r"[/?#]", rest, maxsplit=1)[0]
    if scheme not in SCHEMES:
        raise CasaError(f"a stream's address must begin with one of {', '.join(SCHEMES)}, and ://")
    # Either doubt means that what seems to be the host may be a part of the password.
    if "@" in rest.removeprefix(authority):
        raise CasaError("in a stream's password or path, write / as %2F, ? as %3F, # as %23 and @ as %40")
    try:
        parts = urlsplit(address)
        is_whole = bool(parts.hostname) and parts.port != 0 and address.isprintable()
    except ValueError:
        is_whole = False
    if not is_whole:
        raise CasaError("a stream's address needs a host, and its port must be a number")
    return f"{scheme}://{authority.rpartition('@')[2]}"


class NetworkStream:
    """Connects at once, so that a wrong address is an error. A connection that is lost later is made again."""

    def __init__(
        self, address: str, channels: Sequence[int] | None, stop: threading.Event, reference: int | None = None
    ) -> None:
        self.name = public_name(address)
        self._address = address
        self._ears = channels
        self._reference = reference
        self._stop = stop
        self._closed = threading.Event()
        self._is_file = False
        """A web server's file of known size has an end, and must not be heard over and over."""
        connection = self._connection()
        first = next(connection, None)
        if first is None:
            raise CasaError(f"{self.name}: gives no audio")
        self._reader = BackgroundReader(self._endless(first, connection), QUEUED_FRAMES)

    def chunks(self) -> Iterator[Delivery]:
        """The two ears and any reference, until `stop` is set."""
        return self._reader.deliveries(self._stop)

    def close(self) -> None:
        """The connection ends with its next frame."""
        self._closed.set()
        self._reader.abandon()

    def _endless(self, first: Chunk, connection: Iterator[Chunk]) -> Iterator[Chunk | Loss]:
        yield first
        wait = RETRY_SECONDS[0]
        last_reason = None
        while True:
            reason = "the stream stopped; connecting again"
            try:
                for chunk in connection:
                    wait = RETRY_SECONDS[0]
                    last_reason = None
                    yield chunk
                if self._is_file:
                    return
            except CasaError as error:
                if self._is_file:
                    raise
                if last_reason:  # the first failure is the loss itself, and the later ones say why it lasts
                    reason += f" ({str(error).removeprefix(f'{self.name}: ')})"
            if reason != last_reason:
                yield Loss(reason)
            last_reason = reason
            if self._closed.wait(wait):
                return
            wait = min(2 * wait, RETRY_SECONDS[1])
            connection = self._connection()

    def _connection(self) -> Iterator[Chunk]:
        """The audio of one connection. It ends where the format changes, since a new rate needs a gap before it."""
        try:
            with self._open() as container:
                if not container.streams.audio:
                    raise CasaError(f"{self.name}: has no sound track")
                self._is_file = self.name.startswith("http") and bool(container.size)
                layout = None
                for frame in decoded_frames(container):
                    layout = layout or _layout(frame)
                    if _layout(frame) != layout or self._closed.is_set():
                        return
                    yield self._chunk(frame)
        except av.ExitError:
            raise CasaError(f"{self.name}: does not answer") from None
        except av.FFmpegError as error:
            raise CasaError(f"{self.name}: cannot be read: {error.strerror}") from None

    def _chunk(self, frame: Any) -> Chunk:
        rate, channels = _layout(frame)
        chosen = choose_inputs(channels, self._ears, self._reference, self.name)
        return Chunk(frame_samples(frame)[:, chosen], check_rate(rate), time.monotonic())

    def _open(self) -> Any:
        options = {
            "format_whitelist": f"{CONTAINERS},rtsp",
            "protocol_whitelist": ",".join([*SCHEMES, "tls", "rtp", "httpproxy"]),  # a server cannot name a local file
            "rtsp_transport": "tcp",  # over UDP, lost packets would silently shorten the audio
            "allowed_media_types": "audio",
            "analyzeduration": str(PROBING_MICROSECONDS),
            "tls_verify": "1",
        }
        authorities = ssl.get_default_verify_paths().cafile
        if authorities:
            options["ca_file"] = authorities
        timeouts = (OPENING_SECONDS, DEAD_AFTER_SECONDS)
        return av.open(self._address, container_options=options, timeout=timeouts)


def _layout(frame: Any) -> tuple[int, int]:
    """The rate in Hz and the number of channels."""
    return frame.sample_rate, len(frame.layout.channels)
