"""`python -m infra.bundle` is another name for `twinstep bundle`."""

import sys

from twinstep.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "bundle")
    main()
