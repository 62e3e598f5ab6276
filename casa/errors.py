"""The one exception that users are meant to see."""


class CasaError(Exception):
    """Something is wrong with an input or the set-up. The message is one line that names the cause."""
