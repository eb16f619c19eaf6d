import os

import pytest

from iacportal.tools import find_engine
from tests.tfops.project import Project

collect_ignore = [] if os.environ.get("IACPORTAL_TEST_CORPUS") else ["test_corpus.py"]


@pytest.fixture(
    params=[pytest.param(name, marks=pytest.mark.slow) for name in ("tofu", "terraform")]
)
def project(request, tmp_path):
    """End to end, like the tests of a real portal."""
    return Project(tmp_path, find_engine(request.param).path)


@pytest.fixture
def bare(tmp_path):
    """A folder on a machine without any engine."""
    return Project(tmp_path, None)
