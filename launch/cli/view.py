"""`casa view`."""

from pathlib import Path

from casa.launch.assembly.options import Options
from casa.launch.assembly.running import Outputs, Runner
from casa.launch.dashboard.stored import StoredFeed
from casa.storage.sessions import StoredSession


def view(folder: Path, options: Options, host: str, port: int) -> None:
    """Serve the dashboard on a session folder until Ctrl-C."""
    feed = StoredFeed(StoredSession(folder), options)
    Runner(Outputs(host=host, web_port=port)).show(feed)
