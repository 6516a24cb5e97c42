"""The `visword` command: thin adapters over the Python API.

`--help` imports every module here, so each imports the library inside its functions.
"""

import gc
import sys


def main() -> None:
    gc.set_threshold(200_000)  # imports make many objects and no garbage

    from visword.cli.app import run

    status = run(sys.argv[1:])
    gc.freeze()  # spares the interpreter a last search for cycles
    sys.exit(status)
