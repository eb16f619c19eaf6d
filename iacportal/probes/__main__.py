"""Runs the probes that a JSON file lists, and prints their outcomes as JSON."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from iacportal.probes.checks import Spec, run_probes

specs = [Spec(**fields) for fields in json.loads(Path(sys.argv[1]).read_bytes())]
print(json.dumps([asdict(outcome) for outcome in run_probes(specs)]))
