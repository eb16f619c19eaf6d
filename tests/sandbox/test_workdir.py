import os

import pytest

from iacportal.sandbox import Workdir, WorkdirError
from tests.sandbox.helpers import python_as_plain_user


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/key").write_text("the portal's key")
    return tmp_path / "outside"


@pytest.fixture
def files(workdir, outside):
    (workdir / "app").mkdir()
    (workdir / "common.tf").write_text("shared")
    (workdir / "app/common.tf").symlink_to("../common.tf")
    (workdir / "alias").symlink_to("app")
    (workdir / "key").symlink_to(outside / "key")
    (workdir / "out").symlink_to("../outside")
    (workdir / "loop").symlink_to("loop")
    os.mkfifo(workdir / "fifo")
    return Workdir(workdir)


def test_links_that_stay_inside_are_followed(files):
    assert files.read("alias/common.tf") == b"shared"
    assert files.names("alias") == ["common.tf"]
    assert files.is_dir("alias")
    assert files.resolve("alias/new") == files.path / "app/new"


@pytest.mark.parametrize("rel", ["key", "out/key", "../outside/key", "/etc", "loop/../out/key"])
def test_nothing_outside_is_reached(files, rel):
    for operation in (files.read, files.resolve, files.names):
        with pytest.raises(WorkdirError):
            operation(rel)
    assert not files.is_dir(rel)


@pytest.mark.parametrize("rel", ["fifo", "app", ".", "loop"])
def test_only_regular_files_are_read(files, rel):
    with pytest.raises(WorkdirError, match="not a regular file"):
        files.read(rel)


def test_absent_and_oversized_files_are_told_apart(files):
    with pytest.raises(FileNotFoundError, match="absent/file"):
        files.read("absent/file")
    with pytest.raises(WorkdirError, match="limit of 5 bytes"):
        files.read("common.tf", limit=5)
    assert files.read("common.tf", limit=6) == b"shared"


def test_a_link_exists_but_what_it_leads_to_outside_does_not(files):
    found = [rel for rel in (".", "key", "alias/common.tf", "out/key", "no") if files.exists(rel)]
    assert found == [".", "key", "alias/common.tf"]


def test_writing_replaces_links_and_makes_folders(files, outside):
    for rel in ("key", "app/common.tf", "fifo", "alias/new/file"):
        files.write(rel, b"new")
        assert files.read(rel) == b"new"
    with pytest.raises(WorkdirError):
        files.write("out/key", b"new")
    assert (outside / "key").read_text() == "the portal's key"
    assert files.read("common.tf") == b"shared"


def test_removing_takes_links_and_spares_their_targets(files, outside):
    with pytest.raises(WorkdirError):
        files.remove("out/key")
    for rel in ("out", "key", "app", "absent/file"):
        files.remove(rel)
    assert files.names(".") == ["alias", "common.tf", "fifo", "loop"]
    assert (outside / "key").exists()


def test_a_locked_and_very_deep_tree_is_removed_without_root(workdir, outside):
    python_as_plain_user(
        """
import os, pathlib, sys
from iacportal.sandbox import remove_tree
os.chdir(sys.argv[1])
os.symlink(sys.argv[2], "link")
for level in range(1100):
    os.mkdir("deeper")
    above = os.open(".", os.O_RDONLY)
    os.chdir("deeper")
    os.fchmod(above, 0)
    os.close(above)
remove_tree(pathlib.Path(sys.argv[1]))
""",
        workdir,
        outside,
    )
    assert not workdir.exists()
    assert (outside / "key").exists()
