"""Which documents a stack watches: those that its code may read, and no others."""

import pytest
from msgspec import structs

from apps.pipelines.spec import StackSpec
from apps.pipelines.steps.watched_files import watched_files
from iacportal.git import GitConfig, Remote
from iacportal.tf.language.reads import Files
from tests.support.repos import Repo

STACK = StackSpec("web", "main", "web", "tofu", "", "default", [], [], [], "auto", 1, 1, None)
README, PAGE, OF_MODULE = "web/README.md", "web/site/index.md", "modules/m/README.md"
ALL = {README, PAGE, OF_MODULE}
CALL = 'module "m" { source = "../modules/m" }\n'


class Project:
    def __init__(self, folder):
        self.repo = Repo(folder / "repo")
        config = GitConfig(cache_dir=folder / "cache", local_roots=(folder,))
        self.remote = Remote(self.repo.url, config=config)

    def commit(self, code="", files=None):
        base = {**dict.fromkeys(ALL, "Words\n"), "modules/m/main.tf": "\n"}
        return self.repo.commit({**base, "web/main.tf": CALL + code, **(files or {})})

    def watched(self, commit, **settings):
        return watched_files(Files(self.remote), commit, structs.replace(STACK, **settings), [])

    def documents(self, code="", files=None, **settings):
        """Those of the three that are watched."""
        documentation = self.watched(self.commit(code, files), **settings).documentation
        return {path for path in ALL if not documentation.covers(path)}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def taking(name, value):
    return f'resource "x" "y" {{\n  {name} = {value}\n}}\n'


def running(command):
    return f'resource "x" "y" {{\n provisioner "local-exec" {{\n command = {command}\n}}\n}}\n'


ARCHIVE = 'data "archive_file" "z" {\n source_dir = "site"\n output_path = "z.zip"\n}\n'


@pytest.mark.parametrize(
    ("code", "read"),
    [
        (taking("name", '"web-${x.z.id}"'), set()),
        (taking("description", '"See README.md"') + '# file("README.md")\n', set()),
        (taking("input", 'file("${path.module}/README.md")'), {README}),
        (taking("input", 'templatefile("site/index.md", {})'), {PAGE}),
        (taking("count", 'fileexists("README.md") ? 1 : 0'), {README}),
        (taking("for_each", 'fileset("${path.module}/site", "**")'), {PAGE}),
        (taking("for_each", 'fileset(path.module, "*.{md,txt}")'), {README, PAGE}),
        (taking("for_each", 'fileset(path.module, "*.json")'), set()),
        (taking("input", 'file("site/${x.z.id}")'), {PAGE}),
        (taking("input", "file(x.z.id)"), ALL),
        (taking("input", 'file("${x.z.id}.pub")'), set()),
        (taking("input", 'file(["README.md"]...)'), ALL),
        (taking("source_dir", "path.module"), {README, PAGE}),
        (taking("source_dir", "x.z.id"), ALL),
        (taking("build", "[{ context = x.z.id }]"), ALL),
        (taking("chart", '"./site"'), {PAGE}),
        (taking("source", '"README.md"'), {README}),
        (taking("anything", '"${path.module}/site"'), {PAGE}),
        (taking("body", '"file://README.md"'), {README}),
        (ARCHIVE + taking("filename", "data.archive_file.z.output_path"), {PAGE}),
        (running('"echo ${x.z.id} >> $OUT && sleep 1"'), set()),
        (running('"cat README.md"'), {README}),
        (running('"cat *.md"'), {README, PAGE}),
        (running('"cat $NOTES"'), ALL),
        (running('"make"'), ALL),
        (running('"echo $(make)"'), ALL),
        (running('"echo make | sh"'), ALL),
        (running("x.z.id"), ALL),
        ('resource "x" "y" {\n container {\n command = ["nginx"]\n}\n}\n', set()),
        ("resource {{{", ALL),
    ],
)
def test_a_document_is_watched_if_the_code_may_read_it(project, code, read):
    assert project.documents(code) == read


@pytest.mark.parametrize(
    ("script", "read"),
    [
        ("#!/bin/sh\r\nset -e\r\necho done\r\n", set()),
        ("#!/bin/sh\ncp -r site /tmp/out\n", {PAGE}),
        ("#!/bin/sh\nnpm run build\n", ALL),
        ("#!/usr/bin/env python3\n", ALL),
    ],
)
def test_a_script_is_followed_from_a_provisioner_and_from_before_plan(project, script, read):
    files = {"web/go.sh": script}
    assert project.documents(running('"./go.sh"'), files) == read
    assert project.documents("", files, before_plan=["./go.sh"]) == read


def test_modules_templates_links_and_extra_paths_keep_documents_watched(project):
    module = {"modules/m/main.tf": taking("input", 'file("${path.module}/README.md")')}
    assert project.documents("", module) == {OF_MODULE}
    template = {"web/a.tpl": '${file("README.md")}'}
    assert project.documents(taking("input", 'templatefile("a.tpl", {})'), template) == {README}
    assert project.documents(watch_paths=["web/site"]) == {PAGE}
    project.repo.link("web/site/about", "../README.md")
    assert project.documents(taking("source_dir", '"site"')) == {README, PAGE}


def test_a_stack_at_the_top_is_read_too(project):
    files = {"main.tf": taking("input", f'file("{PAGE}")')}
    assert project.documents("", files, path=".") == {PAGE}


def test_a_terragrunt_unit_watches_what_it_and_its_copied_module_read(project):
    source = 'terraform {\n source = "../modules/m"\n}\n'
    assert project.documents("", {"web/terragrunt.hcl": source}) == set()
    reading = source + 'inputs = { a = file("site/index.md") }\n'
    assert project.documents("", {"web/terragrunt.hcl": reading}) == {PAGE}
    files = {"web/terragrunt.hcl": source, "modules/m/main.tf": taking("a", 'file("README.md")')}
    assert project.documents("", files) == {README, OF_MODULE}
    running_one = source + 'inputs = { a = run_cmd("make") }\n'
    assert project.documents("", {"web/terragrunt.hcl": running_one}) == ALL


def test_patterns_add_documents_and_never_hide_what_is_loaded_or_read(project):
    commit = project.commit(taking("input", 'file("docs/motd.txt")'))
    patterns = ["docs", "*.png", "notes/**/*.txt", "*.tf*", "*.hcl", "*.vars", ".t*"]
    covers = project.watched(
        commit, documentation_paths=patterns, var_files=["prod.vars"]
    ).documentation.covers

    documents = ["web/docs/a/b.txt", "modules/m/a.png", "web/notes/a.txt", "web/notes/a/b/c.txt"]
    assert all(map(covers, documents))
    code = ["docs/motd.txt", "docs/main.tf", "a.tf.json", "a.auto.tfvars", "prod.vars", "a.txt"]
    code += [".terraform.lock.hcl", ".terraform-version", "terragrunt.hcl"]
    assert not any(covers(f"web/{name}") for name in code)


def test_documents_change_neither_the_ids_nor_the_commits(project):
    repo, remote = project.repo, project.remote
    bare = repo.commit({"web/main.tf": "\n", "web/a/b.tf": "\n", "web/a.b": "\n"}, "Code")
    paths, documentation = project.watched(bare)
    repo.commit({README: "1", PAGE: "1"}, "Documents")
    described = repo.commit({README: "2"}, "Reworded")
    assert remote.watch(described, paths, documentation) == remote.watch(bare, paths)

    repo.commit({README: "3", "web/main.tf": "# 2\n"}, "Both")
    repo.git("mv", "web/a/b.tf", "web/a/b.md")
    repo.commit({}, "Renamed away")
    head = repo.commit({README: "4"}, "Last words")
    assert remote.watch(head, paths, documentation) != remote.watch(bare, paths)
    for watched in (paths, ["."]):
        commits = remote.commits(head, since=None, paths=watched, without=documentation)
        assert [commit.subject for commit in commits] == ["Renamed away", "Both", "Code"]
