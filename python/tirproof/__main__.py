"""The `tirproof` command: the native program that is installed with the package."""

import os
import signal
import sys

from ._command import PROGRAM


def main() -> None:
    # Where the program needs TVM, it looks in this environment.
    os.environ.setdefault("TIRPROOF_PYTHON", sys.executable)
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(PROGRAM, [str(PROGRAM), *sys.argv[1:]])


if __name__ == "__main__":
    main()
