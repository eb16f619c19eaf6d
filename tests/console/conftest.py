import os

collect_ignore = [] if os.environ.get("IACPORTAL_TEST_CORPUS") else ["test_pages_corpus.py"]
