import pytest

from iacportal.tf.formats.origin import Origin
from iacportal.tf.review.drift import false_drift
from iacportal.tf.review.plan_review import review_plan
from iacportal.tf.review.unkept_files import rewritten
from tests.tf.plans import plan_of, resource

IN_SANDBOX = Origin("/workspace/live/app", ("/",), ("/srv/shared", "/tmp/cache"))
NOTICE, BLAME = [("file-not-kept", "notice")], [("drift-overwritten", "review")]


def lost(address, was, origin=None, fields=None, **changed):
    gone = resource(was | {"id": "1"}, None, actions=("delete",), address=address)
    made = resource(
        None, was | changed, actions=("create",), address=address, after_unknown={"id": True}
    )
    plan = plan_of(made, resource_drift=[gone], **fields or {})
    plan.origin = origin or plan.origin
    return plan


def rules(plan):
    return [(each.rule, each.level) for each in review_plan(plan).findings]


@pytest.mark.parametrize(
    ("kind", "argument"),
    [
        ("local_file", "filename"),
        ("local_sensitive_file", "filename"),
        ("archive_file", "output_path"),
        ("template_dir", "destination_dir"),
    ],
)
def test_a_file_in_the_workdir_is_a_notice(kind, argument):
    plan = lost(f"{kind}.a", {argument: "./out/a"})
    assert (rules(plan), review_plan(plan).drift) == (NOTICE, [])
    assert (false_drift(plan), rewritten(plan)) == ({f"{kind}.a": "not_kept"}, {f"{kind}.a"})


@pytest.mark.parametrize(
    ("origin", "path", "expected"),
    [
        (IN_SANDBOX, "../../modules/a/out", NOTICE),
        (IN_SANDBOX, "/tmp/.kube/config", NOTICE),
        (IN_SANDBOX, "/srv/shared-not/a", NOTICE),
        (IN_SANDBOX, "/srv/shared/a", BLAME),
        (IN_SANDBOX, "/tmp/cache/a", BLAME),
        (IN_SANDBOX, "../../../srv/shared/a", BLAME),
        (None, "/workspace/a", NOTICE),
        (None, "../modules/a/out", NOTICE),
        (None, "../elsewhere/a", BLAME),
        (None, "/tmp/../etc/a", BLAME),
        (None, "C:\\data\\a", BLAME),
        (None, None, BLAME),
    ],
)
def test_a_file_that_would_have_lasted_is_still_drift(origin, path, expected):
    calls = {"root_module": {"module_calls": {"a": {"source": "../modules/a"}}}}
    plan = lost("local_file.a", {"filename": path}, origin, {"configuration": calls})
    assert rules(plan) == expected


def test_another_kind_of_resource_with_a_file_is_still_drift():
    assert rules(lost("aws_lambda_function.a", {"filename": "a.zip"})) == BLAME


def test_new_content_is_no_drift_but_is_still_to_be_applied():
    plan = lost("local_file.a", {"filename": "a", "content": "1"}, content="2")
    assert (rules(plan), rewritten(plan)) == (NOTICE, set())


def test_an_archive_that_its_refresh_made_again_is_no_drift():
    was, now = ({"output_path": "a.zip", "output_md5": each} for each in "12")
    assert rules(plan_of(resource_drift=[resource(was, now, address="archive_file.a")])) == NOTICE


@pytest.mark.parametrize(
    ("filename", "reason", "is_rebuild"),
    [
        ("builds/ab.zip", "replace_because_cannot_update", True),
        ("builds/cd.zip", "replace_because_cannot_update", False),
        ("builds/ab.zip", "replace_because_tainted", False),
    ],
)
def test_a_package_is_only_rebuilt_if_its_sources_are_the_same(filename, reason, is_rebuild):
    was = {"triggers": {"filename": "builds/ab.zip", "timestamp": "1700000000000000000"}}
    now = {"triggers": {"filename": filename, "timestamp": "1800000000000000000"}}
    build = resource(was, now, actions=("delete", "create"), address="null_resource.archive")
    plan = plan_of(build | {"action_reason": reason})
    assert bool(rewritten(plan)) == (NOTICE[0] in rules(plan)) == is_rebuild
