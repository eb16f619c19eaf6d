"""Which files leave a laptop."""

import json
import os
import shutil
import zipfile

import pytest

from iacportal.code_upload import Entry
from iacportal.tfops.outcome import Failure
from iacportal.tfops.remote.clone import find_clone
from iacportal.tfops.remote.working_tree import WorkingTree
from tests.support.repos import Repo
from tests.support.states import state_file

URL = "https://git.example.com/team/infra.git"


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "laptop")


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def sent(repo):
    return {entry.path: entry for entry in WorkingTree(repo.path, 2**20).entries()}


def test_files_go_as_they_are_on_disk(repo):
    tracked = {"edited.tf": "old", "gone.tf": "", "was-a-file": "", "forced.log": "kept"}
    repo.commit({".gitignore": "*.log\nbuild/\n", **tracked})
    (repo.path / "gone.tf").unlink()
    (repo.path / "was-a-file").unlink()
    new = {"edited.tf": "new", "é d/run.sh": "", "was-a-file/in": "", "a.log": "", "build/x": ""}
    write(repo.path, {**new, ".git/info/exclude": "notes\n", "notes": ""})
    (repo.path / "é d/run.sh").chmod(0o755)
    (repo.path / "link").symlink_to("a.log")
    os.mkfifo(repo.path / "pipe")

    assert list(sent(repo).values())[1:] == [
        Entry("edited.tf", "file", b"new"),
        Entry("forced.log", "file", b"kept"),
        Entry("link", "link", b"a.log"),
        Entry("was-a-file/in", "file", b""),
        Entry("é d/run.sh", "executable", b""),
    ]


def test_states_and_plans_stay_whatever_their_names_and_even_if_tracked(repo, monkeypatch):
    monkeypatch.setenv("TF_DATA_DIR", ".tf-prod")
    shown = json.dumps({"format_version": "1.2", "terraform_version": "1.9.0"})
    named = ["terraform.tfstate", "a/terraform.tfstate.1700.backup", "tfplan", "b.tfplan.json"]
    secret = dict.fromkeys([*named, ".terraform.tfstate.lock.info", "x.tfops.json"], "")
    secret |= {"pulled": state_file(), "shown.json": shown.encode("utf-16")}
    folders = ["a/.terraform/x", ".tf-prod/x", ".terragrunt-cache/x", "terraform.tfstate.d/w/x"]
    code = dict.fromkeys([".terraform.lock.hcl", "tfstate.tf", "tfplan.sh", "tfstate/main.tf"], "")
    write(repo.path, {**secret, **dict.fromkeys(folders, ""), **code, "a.json": '{"serial": 1}'})
    for name, entry in (("change.out", "tfplan"), ("lambda.zip", "index.py")):
        with zipfile.ZipFile(repo.path / name, "w") as zipped:
            zipped.writestr(entry, "")

    for _ in ("untracked", "tracked"):
        tree = WorkingTree(repo.path, 2**20)
        assert set(tree.sizes) == {*code, "a.json", "lambda.zip"}
        assert set(tree.withheld) == {*secret, "change.out"}
        repo.commit()


def test_nothing_is_read_through_a_folder_that_became_a_link(repo, tmp_path):
    repo.commit({"keys/inner/key": "committed"})
    write(tmp_path, {"private/inner/key": "private"})
    shutil.rmtree(repo.path / "keys")
    (repo.path / "keys").symlink_to(tmp_path / "private")
    assert [(each.path, each.kind) for each in sent(repo).values()] == [("keys", "link")]


def test_submodules_and_inner_clones_go_as_they_are_even_from_a_hook(repo, monkeypatch):
    repo.commit({".gitignore": "*.tfvars\n"})
    for name in ("module", "clone"):
        inner = Repo(repo.path / name)
        commit = inner.commit({".gitignore": "*.log", "a.tfvars": ""})
        write(inner.path, {"new.tf": "", "a.log": ""})
        if name == "module":
            repo.submodule("module", "../module", commit)
            repo.submodule("absent", "../module", commit)
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.path / ".git/index"))

    tree = WorkingTree(repo.path, 2**20)
    assert [path for path in tree.sizes if ".git" not in path] == [
        *("clone/new.tf", "module/a.tfvars", "module/new.tf")
    ]
    assert tree.absent_submodules == ["absent"]


def test_the_clone_is_found_from_any_folder_by_a_remote_or_a_commit(repo, monkeypatch):
    commit = repo.commit({"a/b/main.tf": ""})
    inner = Repo(repo.path / "a/module")
    inner.git("remote", "add", "origin", "https://git.example.com/team/module")
    for folder in (repo.path / "a/b", inner.path):
        monkeypatch.chdir(folder)
        assert find_clone(URL, ["1" * 40, commit]) == repo.path
    repo.git("remote", "add", "fork", "git@alias:me/Infra")
    assert find_clone(URL, ["1" * 40]) == repo.path


def test_another_repository_or_none_is_refused(repo, tmp_path, monkeypatch):
    repo.commit({"main.tf": ""})
    monkeypatch.chdir(repo.path)
    assert find_clone(URL, []) == repo.path
    with pytest.raises(Failure, match="not a clone of the stack's repository"):
        find_clone(URL, ["1" * 40])
    repo.git("remote", "add", "origin", "https://git.example.com/team/website.git")
    with pytest.raises(Failure, match="not a clone of the stack's repository"):
        find_clone(URL, [])
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Failure, match="not a git repository"):
        find_clone(URL, [])
