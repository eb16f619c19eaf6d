"""A plan's code against what the stack that goes first has applied, in real repositories."""

import pytest
from msgspec.structs import replace

from apps.pipelines.spec import FirstStack, StackSpec
from apps.pipelines.steps.promotion import compare
from apps.pipelines.steps.seal import Watched
from apps.pipelines.steps.watched_files import watched_files
from apps.promotions.record import Attempt, History
from iacportal.tf.language.reads import Files

CALL = 'module "app" { source = "../../modules/app" }\n'
FOLDERS = {
    "live/dev/main.tf": CALL,
    "live/prod/main.tf": CALL,
    "modules/app/main.tf": "# 1\n",
    "modules/app/outputs.tf": "# 1\n",
    "modules/cache/main.tf": "# 1\n",
}
CHANGE = {"modules/app/main.tf": "# 2\n"}


def stack(path, *var_files):
    return StackSpec(
        "s", "main", path, "tofu", "", "default", [*var_files], [], [], "auto", 1, 1, 1
    )


DEV, PROD = stack("live/dev"), stack("live/prod")


@pytest.fixture
def watch(remote):
    def watch(stack, commit):
        remote.fetch(commit)
        roots, documentation = watched_files(Files(remote), commit, stack, [])
        ids = remote.watch(commit, roots, documentation)
        return Watched(commit, roots, ids, [], documentation)

    return watch


@pytest.fixture
def applied(watch):
    def applied(commit, first=DEV, *, run=1, is_verified=True):
        return Attempt(run, commit, watch(first, commit).ids, is_verified)

    return applied


@pytest.fixture
def judge(remote, watch):
    def judge(commit, *attempts, first=DEV, ours=PROD, was_destroyed=False, **facts):
        told = FirstStack(7, first, [], History([*attempts], was_destroyed), **facts)
        comparison, message = compare(remote, ours, watch(ours, commit), told)
        return comparison.verified_in or f"{comparison.status}: {message}"

    return judge


def test_only_the_shared_files_that_differ_are_named(repo, applied, judge):
    before = applied(repo.commit(FOLDERS))
    gone = {"modules/app/outputs.tf": None, "live/prod/more.tf": "", "modules/cache/main.tf": ""}

    assert "this version of modules/app/main.tf. Apply" in judge(repo.commit(CHANGE), before)
    assert "of modules/app/main.tf, modules/app/outputs.tf. " in judge(repo.commit(gone), before)


def test_what_one_stack_alone_reads_and_documentation_need_no_promotion(repo, applied, judge):
    before = applied(repo.commit(FOLDERS))
    own = ("live/prod/.terraform.lock.hcl", "live/prod/a.tf", "live/dev/b.tf", "modules/app/A.md")

    assert judge(repo.commit(dict.fromkeys(own, "# new\n")), before) == 1


@pytest.mark.parametrize("is_kept", [True, False], ids=["with its paths", "without"])
def test_a_module_that_both_now_call_was_not_applied_by_lying_there(repo, applied, judge, is_kept):
    before = applied(repo.commit(FOLDERS))
    before = before if is_kept else replace(before, watched=None)
    calls = ("live/dev/cache.tf", "live/prod/cache.tf")
    assert judge(before.commit, before) == 1

    commit = repo.commit(dict.fromkeys(calls, CALL.replace("app", "cache")))
    assert "this version of modules/cache/main.tf." in judge(commit, before)


def test_stacks_on_one_folder_share_all_but_their_own_var_files(repo, applied, judge):
    files = ["main.tf", "dev.tfvars", "prod.vars", "qa.tfvars", "all.tfvars", "x.auto.tfvars"]
    dev, prod = stack("app", "all.tfvars", "dev.tfvars"), stack("app", "all.tfvars", "prod.vars")
    before = applied(repo.commit({f"app/{name}": "# 1\n" for name in files}), dev)

    def after_changing(names):
        commit = repo.commit({f"app/{name}": "# 2\n" for name in names})
        return judge(commit, before, first=dev, ours=prod)

    assert after_changing(["dev.tfvars", "prod.vars", "qa.tfvars"]) == 1
    assert "of app/all.tfvars, app/main.tf, app/x.auto.tfvars. " in after_changing(files)


def test_terragrunt_units_share_their_source_and_common_includes(repo, applied, judge):
    unit = (
        'include "root" { path = find_in_parent_folders("root.hcl") }\n'
        'include "env" { path = find_in_parent_folders("env.hcl") }\n'
        'terraform { source = "../../../modules/app" }\n'
    )
    dev, prod = stack("live/dev/app"), stack("live/prod/app")
    files = dict.fromkeys(["live/root.hcl", "live/dev/env.hcl", "live/prod/env.hcl"], "# 1\n")
    units = {f"{each.path}/terragrunt.hcl": unit for each in (dev, prod)}
    before = applied(repo.commit({**files, **units, "modules/app/main.tf": "# 1\n"}), dev)

    commit = repo.commit({**dict.fromkeys(files, "# 2\n"), **CHANGE})
    said = judge(commit, before, first=dev, ours=prod)
    assert "this version of live/root.hcl, modules/app/main.tf. " in said


def test_the_latest_run_with_the_same_code_decides(repo, applied, judge):
    old, new = repo.commit(FOLDERS), repo.commit(CHANGE)
    verified, failed = applied(old, run=1), applied(old, run=2, is_verified=False)

    assert judge(old, applied(new, run=3), verified) == 1
    assert "its apply was not verified" in judge(old, applied(new, run=3), failed, verified)


def test_the_first_stack_s_folder_may_be_on_another_branch(repo, applied, judge):
    before = applied(repo.commit(FOLDERS))

    assert judge(repo.commit({"live/dev/main.tf": None}), before) == 1
    assert "modules/app/main.tf" in judge(repo.commit(CHANGE), before)


def test_a_first_stack_without_a_usable_past(repo, judge):
    commit = repo.commit(FOLDERS)

    assert "not applied this version of modules/app/main.tf, modules" in judge(commit)
    assert "had been destroyed" in judge(commit, was_destroyed=True)
    assert "That stack is archived" in judge(commit, is_archived=True)
    assert judge(commit, Attempt(1, "0123456789" * 4, None, True)).startswith("ahead")


def test_nothing_shared_is_said(repo, judge):
    commit = repo.commit(FOLDERS)

    assert "nothing_shared: Nothing was compared" in judge(commit, first=stack("modules/cache"))
    assert "has another repository" in judge(commit, shares_repository=False)
