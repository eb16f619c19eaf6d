from tests.console.roles import (
    ADMINS,
    APPROVERS,
    OPERATORS,
    PORTAL_ADMINS,
    SIGNED_IN,
    UPLOADER,
    VIEWERS,
    rows,
)

PUBLIC = {"healthz", "sign-in", "setup", "password-link", "state-backend", "sign-out"}
PUBLIC |= {"account-token-revoke", "metrics"}

PAGES = {
    **rows("home approvals stacks", GET=SIGNED_IN),
    **rows("account account-password", GET=SIGNED_IN, POST=SIGNED_IN),
    **rows("stack stack-runs stack-resources stack-variables", GET=VIEWERS),
    **rows("run run-live run-log run-change run-members run-findings", GET=VIEWERS),
    **rows("uploads", GET=SIGNED_IN, POST=SIGNED_IN),
    **rows("upload upload-change upload-members upload-findings", GET=UPLOADER),
    **rows("upload-delete", POST=UPLOADER),
    **rows("stack-plan", GET=OPERATORS, POST=OPERATORS),
    **rows("stack-repair run-apply run-cancel run-discard run-kill", POST=OPERATORS),
    **rows("run-approve run-reject", POST=APPROVERS),
    **rows("run-withdraw", POST=VIEWERS),
    **rows("stack-policy", GET=VIEWERS, POST=ADMINS),
    **rows("stack-exemption-end", POST=ADMINS),
    **rows("admin-policies admin-system", GET=PORTAL_ADMINS),
    **rows("admin-policy admin-rego-set-new admin-rego-set", GET=PORTAL_ADMINS, POST=PORTAL_ADMINS),
    **rows("admin-rego-set-delete", POST=PORTAL_ADMINS),
    **rows("stack-new", GET=ADMINS, POST=ADMINS),
    **rows(
        "stack-settings stack-credentials stack-dependencies stack-roles", GET=VIEWERS, POST=ADMINS
    ),
    **rows("stack-variable-new stack-variable stack-variables-paste", GET=ADMINS, POST=ADMINS),
    **rows(
        "stack-archive stack-restore stack-variable-delete stack-credential-delete "
        "stack-dependency-remove stack-role-revoke",
        POST=ADMINS,
    ),
    **rows(
        "admin admin-users admin-teams admin-environments admin-repositories", GET=PORTAL_ADMINS
    ),
    **rows(
        "admin-user-new admin-user admin-team-new admin-team admin-roles admin-environment-new "
        "admin-environment admin-repository-new admin-repository admin-scan",
        GET=PORTAL_ADMINS,
        POST=PORTAL_ADMINS,
    ),
    **rows(
        "admin-user-password-link admin-user-token-new admin-user-token-revoke "
        "admin-global-revoke admin-scoped-revoke admin-repository-scan",
        POST=PORTAL_ADMINS,
    ),
}

CALLS = {
    "GET /stacks": SIGNED_IN,
    "POST /stacks": ADMINS,
    "GET /stacks/{slug}": VIEWERS,
    "GET /stacks/{slug}/metrics": VIEWERS,
    "PUT /stacks/{slug}/dependencies/{upstream}": ADMINS,
    "PUT /stacks/{slug}/variables/{name}": ADMINS,
    "POST /stacks/{slug}/runs": OPERATORS,
    "POST /stacks/{slug}/repairs": OPERATORS,
    "GET /runs/{run_id}": VIEWERS,
    "GET /runs/{run_id}/changes": VIEWERS,
    "GET /runs/{run_id}/log": VIEWERS,
    "POST /runs/{run_id}/approvals": APPROVERS,
    "DELETE /runs/{run_id}/approvals": VIEWERS,
    "POST /runs/{run_id}/reject": APPROVERS,
    "POST /runs/{run_id}/apply": OPERATORS,
    "POST /runs/{run_id}/cancel": OPERATORS,
    "POST /runs/{run_id}/kill": OPERATORS,
}
