"""The `visword` command: thin adapters over the Python API.

`--help` imports every module here, so each imports the library inside its functions.
"""

import gc
import signal
import sys

INTERRUPTED = 130  # as shells report SIGINT


def main() -> None:
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    interruptions = []

    def interrupt(number: int, frame: object) -> None:
        interruptions.append(number)
        raise KeyboardInterrupt

    is_interruptible = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    try:
        if is_interruptible:
            signal.signal(signal.SIGINT, interrupt)

        from visword.cli.app import run

        status = run(sys.argv[1:])
    except BaseException:  # a library that Ctrl-C catches loading may raise anything for it
        if not interruptions:
            raise
        print("visword: interrupted", file=sys.stderr)
        status = INTERRUPTED
    if is_interruptible:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # the work is done, and exiting may take long
    gc.freeze()  # spares the interpreter a last search for cycles
    sys.exit(status)
