"""What AWS, Azure, Google Cloud and Kubernetes answer, as providers and backends pass it on."""

from iacportal.tf.diagnosis import particulars
from iacportal.tf.diagnosis.model import Cause, Either

CAUSES = (
    Cause(
        "credentials_expired",
        "The credentials have expired",
        "The service knows these credentials, but their time is up or they were revoked.",
        [
            Either(
                portal="Have an administrator replace them in the stack's variables, or in the "
                "variable set that they come from. Plans and applies can have separate ones.",
                shell="Sign in again: `aws sso login`, `az login` or "
                "`gcloud auth application-default login`.",
            ),
            Either(
                portal="If they come from the stack's cloud identity, look in the log for a "
                "renewal that failed. Azure's provider needs a longer duration there."
            ),
            "If they ran out during an apply, get ones that last longer than it takes.",
        ],
        signs=[
            r"ExpiredToken|RequestExpired|ExpiredAuthenticationToken|AADSTS(7000222|70008|70043)",
            "(?i:(token|session|credentials) (has |have |is |are )?expired)",
            "oauth2: .{0,200}invalid_grant",
        ],
    ),
    Cause(
        "credentials_missing",
        "Credentials are missing or wrong",
        "A provider or the backend found no credentials, or the service did not accept them.",
        [
            Either(
                portal="Have an administrator add them to the stack's variables, as secret "
                "environment variables or files. Jobs inherit no profile or login from the worker.",
                shell="Sign in, or export the provider's variables, such as `AWS_PROFILE`, "
                "`ARM_CLIENT_ID` or `GOOGLE_APPLICATION_CREDENTIALS`.",
            ),
            Either(portal="Check that none is limited to plans or to applies by mistake."),
            "Check that they belong to the right account and have not been rotated.",
        ],
        signs=[
            "No valid credential sources|NoCredentialProviders|failed to get shared config profile",
            "InvalidClientTokenId|InvalidAccessKeyId|SignatureDoesNotMatch|AuthFailure",
            "UnrecognizedClientException",
            "AADSTS(7000215|700016)|(?i:please run .az login.)|could not configure AzureCli",
            "could not find default credentials|googleapi: Error 401",
            "^Unauthorized|asked for the client to provide credentials",
            "HTTP remote state endpoint requires auth|password authentication failed",
        ],
    ),
    Cause(
        "already_exists",
        "The object already exists",
        "The engine tried to create {names}, but the name is taken by an object that this state "
        "does not know. Someone made it by hand, another stack owns it, or an apply was cut short.",
        [
            "If it belongs here, add an `import` block to the root module and plan again.{fill_in}",
            "If it belongs to someone else, choose another name. Two states must never manage "
            "one object.",
        ],
        signs=[
            "(?i:already ?exists)",
            r"BucketAlreadyOwnedByYou|Invalid(Group|KeyPair|Permission)\.Duplicate",
            "cannot re-use a name that is still in use|and you already own it",
        ],
        particulars=particulars.imports,
    ),
    Cause(
        "crd_missing",
        "The cluster does not know a custom resource yet",
        "The kind {names} has no CustomResourceDefinition in the cluster. `kubernetes_manifest` "
        "looks it up when planning, so `depends_on` cannot help.",
        [
            "Install the definition first: in an earlier change, or in a stack that this one "
            "depends on. Then plan again.",
            "If it should be there, compare `kind` and `apiVersion` with `kubectl api-resources`.",
        ],
        signs=[
            "no matches for kind|CRD may not be installed|ensure CRDs are installed first",
            "^Failed to determine GroupVersionResource",
            "isn't valid for cluster, check the APIVersion and Kind",
        ],
        particulars=particulars.kinds,
    ),
    # These two come before a refusal, since Google and Kubernetes answer them with a 403.
    Cause(
        "throttled",
        "The service is limiting requests",
        "It got too many requests in a short time, and the provider's retries ran out.",
        [
            "Wait a few minutes, and plan again.",
            "If it keeps happening, raise the provider's retries, or split the configuration.",
        ],
        signs=[
            "Throttling|RequestLimitExceeded|TooManyRequests|Too Many Requests|Rate exceeded",
            "(?i:rate_?limit_?exceeded)|Error 429|Status(Code)?[=:] ?429",
        ],
    ),
    Cause(
        "quota_exceeded",
        "A quota is used up",
        "The account, project or namespace may not have any more of this.",
        ["Delete what is unused or ask for a higher quota, then plan again."],
        signs=[
            "LimitExceeded|TooManyBuckets|(?i:quota_? ?exceeded)",
            r"Quota '\w+' exceeded|exceeded quota|exceeding approved .{1,100} quota",
        ],
    ),
    Cause(
        "access_denied",
        "Access was denied",
        "The service refused a request, because these credentials lack a permission.",
        [
            "Have the identity granted {names}. An organisation's policy, or an API that is "
            "turned off, can also be what refuses.",
            Either(
                portal="If only applies fail, check that they do not use read-only credentials."
            ),
            "Plan again.",
        ],
        signs=[
            "AccessDenied|UnauthorizedOperation|is not authorized to perform",
            "AuthorizationFailed|AuthorizationPermissionMismatch|RequestDisallowedByPolicy",
            "googleapi: Error 403|PERMISSION_DENIED|is forbidden: User",
            "Status(Code)?[=:] ?403|HTTP remote state endpoint invalid auth",
        ],
        particulars=particulars.actions,
    ),
    Cause(
        "still_in_use",
        "The object is still in use",
        "The service would not delete {names}: it is protected, is not empty, or something "
        "else depends on it.",
        ["Find what holds it, and make sure that it may go. Detach or empty it, then plan again."],
        signs=[
            "DependencyViolation|BucketNotEmpty|DeleteConflict|InUse[A-Za-z]{1,40}CannotBeDeleted",
            "resourceInUseByAnotherResource|deletion[_ ]protection ?(=|is )",
        ],
        particulars=particulars.addresses,
    ),
)

GENERAL = (
    Cause(
        "resource_timeout",
        "The provider gave up waiting",
        "The service did not finish with {names} in the time that the provider allows. It may "
        "still finish.",
        [
            "Look at the object at the provider: it may be stuck, or ready by now.",
            "If it is only slow, raise the resource's `timeouts`, and plan again.",
        ],
        signs=["timeout while waiting for state|timed out waiting for|context deadline exceeded"],
        particulars=particulars.addresses,
    ),
    Cause(
        "network",
        "A service could not be reached",
        "A provider could not connect to its API, or did not trust its certificate.",
        [
            "Check the provider's endpoint and region. A Kubernetes provider that tries "
            "`localhost` has been given no cluster.",
            Either(
                portal="Have a portal administrator check the workers' network, proxy and CAs.",
                shell="Check the network, the VPN and the proxy.",
            ),
        ],
        signs=[
            "dial tcp|no such host|connection re(fused|set)|TLS handshake timeout|x509: ",
            "Kubernetes cluster unreachable",
        ],
    ),
)
