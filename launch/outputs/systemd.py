"""Tells systemd that a session is alive, as sd_notify(3) describes."""

import socket
from contextlib import suppress

from casa.engine.session import Sink, Step
from casa.records import Status


class Watchdog(Sink):
    """Passes each `status` on to the service manager's socket, which `$NOTIFY_SOCKET` names."""

    def __init__(self, address: str) -> None:
        is_abstract = address.startswith("@")
        self._address = "\0" + address[1:] if is_abstract else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)

    def write(self, step: Step) -> None:
        for record in step.records:
            if isinstance(record, Status):
                summary = " ".join("; ".join(record.faults.values()).split()) or "listening"
                with suppress(OSError):  # a manager that is busy must not hold up the hearing
                    self._socket.sendto(f"READY=1\nWATCHDOG=1\nSTATUS={summary}".encode(), self._address)

    def close(self) -> None:
        self._socket.close()
