import os

collect_ignore_glob = [] if os.environ.get("IACPORTAL_TEST_CORPUS") else ["test_*corpus.py"]
