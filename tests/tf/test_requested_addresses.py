import pytest

from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.review.requested import unmatched_problem
from tests.support.runs import plan_of, planned

IN_PLAN = ("aws_instance.web[0]", 'module.app["a b"].aws_sqs_queue.jobs', "aws_vpc.main")
PRIOR = {"values": {"root_module": {"resources": [{"address": "data.aws_ami.base"}]}}}
PLAN = parse_plan(plan_of(*(planned(each, "no-op") for each in IN_PLAN), prior_state=PRIOR))


@pytest.mark.parametrize("address", [*IN_PLAN, "aws_instance.web[ 0 ]", "aws_instance.web.0"])
def test_an_instance_can_be_replaced_or_targeted(address):
    assert unmatched_problem(PLAN, replace=[address], targets=[address]) == ""


@pytest.mark.parametrize(
    "address", ["aws_instance.web", "module.app", 'module.app["a b"]', "data.aws_ami.base"]
)
def test_a_target_may_cover_more_than_an_address_to_replace(address):
    assert unmatched_problem(PLAN, replace=[], targets=[address]) == ""
    assert f"`{address}` matches no" in unmatched_problem(PLAN, replace=[address], targets=[])


@pytest.mark.parametrize(
    ("address", "meant"),
    [
        ("aws_vpc.mian", "aws_vpc.main"),
        ("aws_vpc.mai", "aws_vpc.main"),
        ("aws_instance.web[1]", "aws_instance.web[0]"),
        ("aws_sqs_queue.jobs", IN_PLAN[1]),
    ],
)
def test_a_near_miss_is_named_with_what_was_meant(address, meant):
    for replace, targets in (([address, IN_PLAN[0]], []), ([], [IN_PLAN[0], address])):
        problem = unmatched_problem(PLAN, replace=replace, targets=targets)
        assert problem.count("matches no") == 1
        assert problem.endswith(f"Did you mean `{meant}`?")


def test_many_are_counted():
    problem = unmatched_problem(PLAN, replace=[f"x.y{n}" for n in range(8)], targets=[])
    assert problem.endswith(
        "`x.y4` matches no resource instance in this plan. 3 more match nothing."
    )
