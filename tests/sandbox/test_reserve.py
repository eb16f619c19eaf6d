"""Output that survives a full disk. Each disk here is a small tmpfs of the test's own."""

import json

import pytest

from iacportal.tools import find_program
from tests.sandbox.helpers import python_as_plain_user

KIB = 1024
ON_A_FULL_DISK = """
import json, sys, time
from pathlib import Path
from iacportal.sandbox import Sandbox, recorded_exit, recorded_output, reserve_output

disk, bwrap, size = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
work, record = disk / "work", disk / "record"
work.mkdir()
reserve_output(record, 256 * 1024)
script = f"cat /dev/zero > filler; yes | head -c {size}; exit 1"
process = Sandbox(bwrap).start(["sh", "-c", script], workdir=work, record=record)
seen = [process.wait(), len(process.stdout.read_bytes()), recorded_exit(record)]
del process
(work / "filler").unlink()
for _ in range(600):
    if recorded_exit(record) is None:
        time.sleep(0.1)
print(json.dumps([*seen, recorded_exit(record), recorded_output(record).read_text()]))
"""


@pytest.mark.parametrize(("size", "exit_while_full"), [(100 * KIB, 1), (900 * KIB, None)])
def test_output_is_whole_within_its_reserve_and_beyond(tmp_path, size, exit_while_full):
    printed = python_as_plain_user(
        ON_A_FULL_DISK,
        tmp_path,
        find_program("bwrap"),
        str(size),
        bwrap_options=["--size", str(2048 * KIB), "--tmpfs", tmp_path],
    )
    assert json.loads(printed) == [1, size, exit_while_full, 1, "y\n" * (size // 2)]
