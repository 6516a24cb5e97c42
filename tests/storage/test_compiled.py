import os
import subprocess
import sys

KERNEL = """
from visword_storage.compiled import kernel
from visword_trial_part import part

@kernel
def whole():
    return part()

print(whole(), sum(whole.stats.cache_hits.values()))
"""
PART = """
from visword_storage.compiled import inlined

@inlined
def part():
    return {}
"""


def test_a_cached_kernel_follows_the_routines_that_it_inlines(tmp_path):
    (tmp_path / "visword_trial.py").write_text(KERNEL)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run(value):
        (tmp_path / "visword_trial_part.py").write_text(PART.format(value))
        command = [sys.executable, "-B", tmp_path / "visword_trial.py"]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert run(1) == ["1", "0"]
    assert run(1) == ["1", "1"]
    assert run(2) == ["2", "0"]
