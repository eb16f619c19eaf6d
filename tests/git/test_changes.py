from tests.support.repos import Repo


def test_watch_gives_object_ids_and_marks_what_is_absent(repo, remote):
    commit = repo.commit({"app/main.tf": "1"})
    assert remote.watch(commit, ["app/", "app/main.tf", "absent", "."]) == {
        ".": repo.git("rev-parse", "HEAD^{tree}"),
        "absent": "",
        "app": repo.git("rev-parse", "HEAD:app"),
        "app/main.tf": repo.git("rev-parse", "HEAD:app/main.tf"),
    }


def test_only_changes_that_a_path_can_see_alter_its_watch(repo, remote):
    repo.commit({"app/main.tf": "1", "v1/a.tf": "1", "v2/a.tf": "2", "tags.tf": "1"})
    repo.link("v1/tags.tf", "../tags.tf")
    repo.link("current", "v1")
    before = remote.watch(repo.link("app/shared", "../current"), ["app"])
    assert sorted(before) == ["app", "app/shared", "current", "tags.tf", "v1", "v1/tags.tf"]

    assert remote.watch(repo.commit({"README": "new", "v2/a.tf": "3"}), ["app"]) == before
    retagged = remote.watch(repo.commit({"tags.tf": "2"}), ["app"])
    assert retagged != before
    assert remote.watch(repo.link("current", "v2"), ["app"]) != retagged


def test_a_path_through_a_link_is_watched_where_it_ends(repo, remote):
    repo.commit({"real/prod/main.tf": "1"})
    commit = repo.link("envs", "real")
    watched = remote.watch(commit, ["envs/prod"])
    assert watched["envs/prod"] == watched["real/prod"] == repo.git("rev-parse", "HEAD:real/prod")
    assert "real" in remote.watch(commit, ["envs", "envs/prod"])


def test_links_that_lead_nowhere_do_not_stop_a_watch(repo, remote):
    repo.link("app/loop", "loop")
    repo.link("app/up", "..")
    commit = repo.link("app/out", "/etc")
    assert sorted(remote.watch(commit, ["app"])) == [".", "app", "app/loop", "app/out", "app/up"]


def test_a_path_in_a_submodule_follows_its_pin(repos, repo, remote):
    module = Repo(repos / "module")
    first, second = module.commit({"vpc/main.tf": "1"}), module.commit({"vpc/main.tf": "2"})
    old = repo.submodule("vendor", "../module", first)
    new = repo.submodule("vendor", "../module", second)

    assert remote.watch(old, ["vendor/vpc"]) == {"vendor/vpc": first}
    assert remote.watch(new, ["vendor/vpc"]) == {"vendor/vpc": second}
    assert [commit.id for commit in remote.commits(new, since=old, paths=["vendor/vpc"])] == [new]


def test_commits_are_those_that_touched_the_paths_since_then(repo, remote):
    repo.commit({"app/main.tf": "1", "common.tf": "1"})
    applied = repo.link("app/common.tf", "../common.tf")
    repo.commit({"app/main.tf": "2"}, "Own file")
    repo.commit({"README": "1"}, "Elsewhere")
    head = repo.commit({"common.tf": "2"}, "Linked file")

    def subjects(**options):
        return [commit.subject for commit in remote.commits(head, paths=["app"], **options)]

    assert subjects(since=applied) == ["Linked file", "Own file"]
    assert subjects(since=applied, limit=1) == ["Linked file"]
    assert subjects(since=head) == []
    assert len(subjects(since=None)) == 4
    assert subjects(since="1" * 40) == subjects(since=None)


def test_a_merged_change_belongs_to_its_author_not_to_who_merged_it(repo, remote):
    applied = repo.commit({"app/main.tf": "1"})
    repo.git("switch", "--create", "topic")
    repo.commit({"app/main.tf": "2"}, author="Ada <ada@example.com>")
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "--message=Merge", "topic", author="Bo <bo@example.com>")

    commits = remote.commits(remote.fetch("main").id, since=applied, paths=["app"])

    assert [commit.author_email for commit in commits] == ["ada@example.com"]
