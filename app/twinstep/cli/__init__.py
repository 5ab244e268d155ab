"""The command line."""

import errno
import sys
from contextlib import suppress

from twinstep.core.errors import TwinstepError

_WRITE_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EPIPE, errno.EBADF}


def main() -> None:
    try:
        _run_command()
    except TwinstepError as error:
        _fail(str(error))
    except OSError as error:
        if error.errno not in _WRITE_FAULTS:
            raise
        _fail(f"cannot write {error.filename or 'the output'}: {error.strerror}")


def _fail(problem: str) -> None:
    # Or Python would try any unwritten bytes again as it exits, and complain a second time.
    with suppress(OSError):
        if sys.stdout:
            sys.stdout.close()
    sys.exit(f"twinstep: {problem}")


def _run_command() -> None:
    # UTF-8, since names may be in any script, whatever the locale can spell. With a buffer,
    # since under PYTHONUNBUFFERED a write that only partly fits would pass for a whole one.
    sys.stdout = open(1, "w", buffering=1, encoding="utf-8", closefd=False)  # noqa: SIM115

    from twinstep.cli.commands import commands

    try:
        commands(prog_name="twinstep")
    except SystemExit:
        sys.stdout.flush()
        raise
