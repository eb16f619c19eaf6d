"""An uploaded archive, from its bytes to a checkout."""

import gzip
import os
import tarfile

import pytest

from iacportal import code_upload
from iacportal.code_upload import Entry, UploadError, pack, unpack
from iacportal.git import GitConfig, GitError, Remote
from iacportal.git.uploaded import UploadedRemote

LIMIT = 2**20


def member(name, content=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(content)
    for field, value in fields.items():
        setattr(info, field, value)
    return info.tobuf() + content + bytes(-len(content) % tarfile.BLOCKSIZE)


def archive(*members):
    return gzip.compress(b"".join(members) + bytes(1024), compresslevel=1)


def link(name, target):
    return member(name, type=tarfile.SYMTYPE, linkname=target)


def test_files_are_checked_out_as_they_were_sent_and_leave_nothing_in_the_cache(tmp_path):
    names = ["a b/é 日本.tf", 'say "hi"\\\n', os.fsdecode(b"latin-\xe9"), "x/" * 80 + "deep"]
    entries = [Entry(name, "file", b"one\r\n" + os.fsencode(name)) for name in names]
    entries += [
        Entry(".gitattributes", "file", b"* text eol=lf\n"),
        Entry("run.sh", "executable", b""),
        Entry("near", "link", b"a b"),
        Entry("far", "link", b"../outside"),
    ]
    repository = Remote("https://git.example.com/infra", config=GitConfig(tmp_path / "cache"))
    remote, dest = UploadedRemote(repository, tmp_path / "own"), tmp_path / "dest"
    dest.mkdir()
    commit = remote.commit(unpack(pack(entries), max_bytes=LIMIT))

    assert remote.checkout(commit.id, dest).dropped_links == ["far"]
    assert [(dest / name).read_bytes() for name in names] == [each.content for each in entries[:4]]
    assert [os.access(dest / name, os.X_OK) for name in ("run.sh", names[0])] == [True, False]
    assert str((dest / "near").readlink()) == "a b"
    assert not (dest / "far").is_symlink()
    assert not (tmp_path / "cache").exists()
    with pytest.raises(GitError):
        remote.tree("1" * 40)
    assert remote.read(commit.id, {"": remote.tree(commit.id).ids["near"]}) == {"": b"a b"}


def test_what_tar_makes_of_a_folder_is_read_too():
    folders = (member(name, type=tarfile.DIRTYPE) for name in (".", "./app"))
    packed = archive(*folders, member("./app/main.tf", b"x"), bytes(8192))
    assert list(unpack(packed, max_bytes=LIMIT)) == [Entry("app/main.tf", "file", b"x")]


REFUSED = {
    "parent": (archive(member("a/../../b")), "leads outside"),
    "absolute": (archive(member("/b")), "leads outside"),
    "git": (archive(member("a/.GIT/config")), "part of a .git folder"),
    "through a link": (archive(link("a", ".."), member("a/b")), "inside a file or link"),
    "over a folder": (archive(member("a/b"), link("a", "..")), "as a folder and as a file"),
    "twice": (archive(link("a", "b"), member("a")), "twice"),
    "no name": (archive(member(".")), "not valid"),
    "hard link": (archive(member("a", type=tarfile.LNKTYPE, linkname="b")), "not a plain file"),
    "pipe": (archive(member("a", type=tarfile.FIFOTYPE)), "not a plain file"),
    "deep": (archive(member("a/" * 101 + "b")), "too long"),
    "large": (archive(member("a", b"1"), member("b", size=2**32)), "are b (4,096 MB), a (1 bytes)"),
    "large header": (archive(member("a", pax_headers={"comment": "x" * 2**21})), "damaged"),
    "many files": (archive(*(member(f"lib/{n}") for n in range(201))), "most are in lib (201)"),
    "many folders": (archive(*(member(f"{n}/a/b/c") for n in range(99))), "200 folders"),
    "cut short": (archive(member("a", b"1"))[:-6], "damaged"),
    "cut inside": (gzip.compress(member("a", b"1" * 2000)[:1000]), "damaged"),
    "damaged header": (archive(member("a"), b"x" * 512, member("b")), "damaged"),
    "no tar": (gzip.compress(b"text"), "not a gzipped tar"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_archive_is_refused_with_its_fault(case, monkeypatch):
    monkeypatch.setattr(code_upload, "MAX_FILES", 200)
    packed, words = REFUSED[case]
    with pytest.raises(UploadError) as refusal:
        list(unpack(packed, max_bytes=LIMIT))
    assert words in str(refusal.value)
