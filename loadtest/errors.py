"""What ends a benchmark."""


class Failed(Exception):
    """The run proves nothing: a process failed, or the books are wrong."""
