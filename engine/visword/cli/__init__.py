"""The `visword` command: thin adapters over the Python API.

`--help` imports every module here, so each imports the library inside its functions.
"""

import sys


def main() -> None:
    from visword.cli.app import run

    sys.exit(run(sys.argv[1:]))
