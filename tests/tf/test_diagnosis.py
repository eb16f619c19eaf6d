"""Errors that need a real cloud, in its wording, and what is read out of them."""

import pytest

from iacportal.tf.diagnosis import diagnose
from iacportal.tf.diagnosis.causes import CAUSES, REFUSED, UNKNOWN
from iacportal.tf.diagnosis.model import Complaint, Either
from iacportal.tf.formats.events import Diagnostic

AWS = "operation error STS: GetCallerIdentity, https response error StatusCode: 403, api error "
AZURE_TAKEN = (
    'A resource with the ID "%s" already exists - to be managed via Terraform this resource '
    "needs to be imported into the State."
)
NO_CRD = "API did not recognize GroupVersionKind from manifest (CRD may not be installed)"
WORDINGS = {
    "credentials_expired": [
        f"{AWS}ExpiredToken: The security token included in the request is expired",
        "AADSTS7000222: The provided client secret keys for app 'shop' are expired.",
        'oauth2: cannot fetch token: 400 Bad Request\nResponse: {\n  "error": "invalid_grant"\n}',
        f"Failed to get existing workspaces: {AWS}ExpiredToken",
    ],
    "credentials_missing": [
        f"{AWS}InvalidClientTokenId: The security token included in the request is invalid.",
        "AADSTS7000215: Invalid client secret provided.",
        "googleapi: Error 401: Request had invalid authentication credentials.",
        "google: could not find default\ncredentials.",
        "Unauthorized",
    ],
    "access_denied": [
        f"{AWS}AccessDenied: User: ci is not authorized to perform: iam:CreateRole",
        "AuthorizationFailed: The client 'ci' does not have authorization to perform action",
        'secrets is forbidden: User "ci" cannot create resource "secrets" in API group ""',
    ],
    "throttled": [
        "api error ThrottlingException: Rate exceeded",
        "api error RequestLimitExceeded: Request limit exceeded.",
    ],
    "quota_exceeded": [
        "googleapi: Error 403: Quota 'CPUS' exceeded. Limit: 8.0 in region us-central1.",
        "api error VpcLimitExceeded: The maximum number of VPCs has been reached.",
    ],
    "crd_missing": [NO_CRD, "Failed to determine GroupVersionResource for manifest"],
    "still_in_use": ['Status=400 Code="InUseSubnetCannotBeDeleted"', "api error BucketNotEmpty"],
    "resource_timeout": ["timeout while waiting for state to become 'available'"],
    "network": ['Get "http://localhost/api": dial tcp 127.0.0.1:80: connect: connection refused'],
    "inconsistent_provider": ["Provider produced inconsistent final plan"],
    "provider_crashed": ["Plugin did not respond"],
    "plan_mismatch": ["plan files cannot be transferred between different\nTerraform versions"],
    "unknown": ["The moon is in the wrong phase"],
}


def error(summary, detail="", address=""):
    return Diagnostic("error", summary, detail, address)


def of(*diagnostics, where="shell", **facts):
    return diagnose(diagnostics, where=where, **facts)


@pytest.mark.parametrize(("cause", "wordings"), WORDINGS.items())
def test_a_services_wording_gives_its_cause(cause, wordings):
    assert [of(error(wording)).cause for wording in wordings] == [cause] * len(wordings)


@pytest.mark.parametrize(
    ("address", "summary", "import_id"),
    [
        ("azurerm_resource_group.a", AZURE_TAKEN % "/subscriptions/1/x", "/subscriptions/1/x"),
        ("azurerm_resource_group.a", AZURE_TAKEN % "/${file(x)}", "/$${file(x)}"),
        ("azurerm_resource_group.a", AZURE_TAKEN % "/(sensitive)/x", "REPLACE_WITH_ITS_ID"),
        (
            'module.net["eu"].google_compute_network.a[0]',
            "googleapi: Error 409: The resource 'projects/p/global/networks/a' already exists",
            "projects/p/global/networks/a",
        ),
        ("aws_iam_role.a", "creating IAM Role (deploy): EntityAlreadyExists", "deploy"),
        # A policy is imported by its ARN, which the error does not give.
        ("aws_iam_policy.a", "creating IAM Policy (x): EntityAlreadyExists", "REPLACE_WITH_ITS_ID"),
    ],
)
def test_a_taken_name_suggests_an_import_block(address, summary, import_id):
    diagnosis = of(error(summary, address=address))
    assert diagnosis.snippet == f'import {{\n  to = {address}\n  id = "{import_id}"\n}}\n'
    assert ("what its ID looks like" in diagnosis.steps[0]) == import_id.startswith("REPLACE")


def test_a_missing_kind_and_a_missing_permission_are_named():
    missing = error(NO_CRD, 'no matches for kind "PodMonitor" in group "monitoring.coreos.com"')
    assert "`PodMonitor`" in of(missing).explanation
    assert "`iam:CreateRole`" in of(error(WORDINGS["access_denied"][0])).steps[0]


def locked(held_id, described_id):
    return error(
        "Error acquiring the state lock",
        f"Error message: HTTP remote state already locked:\nID={held_id}\nLock Info:\n"
        f"  ID:        {described_id}\n  Path:      \n  Operation: OperationTypePlan\n"
        "  Who:       kim@ci\n  Version:   1.11.4\n  Created:   2026-01-02 03:04:05.6 +0000 UTC\n",
    )


def test_the_caller_is_never_reported_as_the_locks_holder():
    assert "`kim@ci` took it" in of(locked("theirs", "theirs")).explanation
    mistaken = of(locked("theirs", "mine"))
    assert "kim@ci" not in mistaken.explanation
    assert "force-unlock theirs`" in mistaken.steps[-1]


def test_a_lock_id_cannot_add_to_the_command_that_is_suggested():
    assert "force-unlock LOCK_ID`" in of(locked("a;reboot", "a;reboot")).steps[-1]


def test_unsaved_state_outranks_whatever_caused_it():
    expired = error(WORDINGS["credentials_expired"][0])
    assert of(expired, timed_out=True, state_unsaved=True).cause == "state_write_failed"


def test_a_warning_is_never_the_cause():
    warning = Diagnostic("warning", "Bucket already exists")
    diagnosis = diagnose([warning], "It ended with {code} 9.", where="shell")
    assert (diagnosis.cause, diagnosis.evidence) == ("unknown", "It ended with {code} 9.")


def test_only_an_engines_failure_goes_unrecognised_in_the_portal():
    def cause(message, *errors):
        return diagnose(errors, message, where="portal").cause

    assert cause("The plan failed with exit code 9. See the log.") == "unknown"
    assert cause("The plan failed: Odd.", error("Odd")) == "unknown"
    assert cause("The file is odd. Rename it.") == "portal_refused"


def test_a_refusal_by_the_stacks_own_backend_is_no_missing_upstream():
    refused = error("Error refreshing state: HTTP remote state endpoint invalid auth")
    assert of(refused, where="portal").cause == "access_denied"


def test_next_steps_fit_the_place():
    missing = error("No value for required variable", 'The input variable "size" is not set')
    assert "`TF_VAR_size`" in of(missing).steps[0]
    assert "the stack's variables" in of(missing, where="portal").steps[0]


def test_every_cause_has_its_own_id_and_texts_that_need_no_particulars():
    causes = [*CAUSES, REFUSED, UNKNOWN]
    assert len({cause.id for cause in causes}) == len(causes)
    for cause in causes:
        facts = {"engine": "tofu", **cause.particulars([Complaint("")])}
        steps = [" ".join(step) if isinstance(step, Either) else step for step in cause.steps]
        assert "{" not in " ".join([cause.explanation, *steps]).format_map(facts)
