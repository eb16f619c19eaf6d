import os

import pytest

from tests.console.page_rules import broken_rules

collect_ignore = [] if os.environ.get("IACPORTAL_TEST_CORPUS") else ["test_pages_corpus.py"]


@pytest.fixture(autouse=True)
def page_rules():
    with broken_rules() as found:
        yield found
    assert not found, sorted(found)
