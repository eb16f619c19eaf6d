"""Incidents that turn out to have been the stack's own doing."""

from apps.drift.selectors import summary_of
from tests.support.drifts import checked
from tests.support.runs import plan_of, planned


def file_lost(path):
    values = {"filename": path}
    gone = planned("local_file.a", "delete", values)
    return plan_of(planned("local_file.a", "create", None, values), resource_drift=[gone])


def test_an_incident_about_an_unkept_file_closes_as_that(cast, stack):
    checked(cast, stack, file_lost("/srv/a"))
    assert stack.incidents.get().closed_at is None
    checked(cast, stack, file_lost("out/a"))
    assert (stack.incidents.get().resolution, summary_of(stack).status) == ("not_kept", "in_sync")


def test_an_incident_about_the_stacks_own_attachment_closes_as_that(cast, stack):
    was, now = ({"name": "web", "managed_policy_arns": arns} for arns in ([], ["arn:a"]))
    undoing = planned("aws_iam_role.web", "update", now, was)
    drift = [planned("aws_iam_role.web", "update", was, now)]
    checked(cast, stack, plan_of(undoing, resource_drift=drift))
    assert stack.incidents.get().closed_at is None

    values = {"role": "web", "policy_arn": "arn:a"}
    attachment = planned("aws_iam_role_policy_attachment.a", "no-op", values, values)
    checked(cast, stack, plan_of(undoing, attachment, resource_drift=drift))
    assert stack.incidents.get().resolution == "own_resource"
