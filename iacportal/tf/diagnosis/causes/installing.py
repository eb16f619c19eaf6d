"""Getting the engine, providers and modules."""

from iacportal.tf.diagnosis.model import Cause, Either

CAUSES = (
    Cause(
        "engine_version",
        "The engine's version is not the required one",
        "A version file, or a `required_version` in the configuration or its modules, rules out "
        "this engine. OpenTofu and Terraform number their versions separately.",
        [
            Either(
                portal="Have an administrator choose a version that fits in the stack's settings. "
                "A portal administrator can add one with `iacportal tools install`.",
                shell="Install a version that fits, and name it in `$TERRAFORM`.",
            ),
            "Or widen the constraint, if it is narrower than it needs to be.",
        ],
        signs=[
            r"^Unsupported \w+ Core version",
            "^Incompatible module",
            r"^No supported \w+ version |^The version file ",
            "^The unit's `terraform_version_constraint` is ",
        ],
    ),
    Cause(
        "engine_too_old",
        "The engine is too old",
        "This version lacks something that planning and the gate rely on.",
        [
            Either(
                portal="Name a supported version in the repository's version file, or have an "
                "administrator choose one in the stack's settings. Then plan again.",
                shell="Install a supported version, and name it in `$TERRAFORM`.",
            ),
        ],
        signs=[r"^(Terraform|OpenTofu) \S+ is too old: "],
    ),
    Cause(
        "provider_checksum",
        "A provider does not match the lock file",
        "The package has none of the checksums in `.terraform.lock.hcl`. Usually the file was "
        "made on another kind of machine, but the package could also have been tampered with.",
        [
            "On a machine that you trust, run `{engine} providers lock` with a `-platform` for "
            "each kind of machine that runs this configuration, such as `linux_amd64`.",
            "Commit the file if checksums were only added. If any changed, find out why first.",
        ],
        signs=[
            "match(es)? any of the checksums",
            "matches no checksum",
            "checksum list has unexpected",
            "incorrect checksum",
        ],
    ),
    Cause(
        "provider_version",
        "No version of a provider fits",
        "The constraints of the configuration and its modules, the lock file and the versions "
        "on offer have no version in common.",
        [
            "Run `{engine} providers` to see each module's constraint, and make them agree.",
            "Run `{engine} init -upgrade`, and commit `.terraform.lock.hcl`.",
        ],
        signs=[
            "no available releases match",
            "does not match configured version constraint",
            "version .{1,40} is no longer available",
            "does not have a package available for your current platform",
        ],
    ),
    Cause(
        "not_initialised",
        "The folder is not initialised",
        "The backend, modules or providers that the configuration needs are not set up here, "
        "or have changed since they were.",
        [
            Either(
                portal="Run `{engine} init -backend=false` in a checkout of your own, commit the "
                "lock file if it changes, and plan again.",
                shell="Run `{engine} init`, commit the lock file if it changes, and plan again.",
            )
        ],
        signs=[
            "^(Backend initialization required|Backend configuration changed)",
            "^(Module not installed|Module source has changed|Inconsistent dependency lock file)",
            "^Required plugins are not installed",
            "missing or corrupted provider plugins",
        ],
    ),
    Cause(
        "provider_download",
        "A provider could not be downloaded",
        "Its registry or mirror did not answer, refused, or has no provider of that name.",
        [
            "Check its `source` in `required_providers`, in every module that uses it. Without "
            "one, the engine looks under `hashicorp/`.",
            Either(
                portal="For a private registry, have the stack's administrator add its token "
                "under Settings → Module credentials. A portal administrator can check the "
                "workers' proxy and provider mirror.",
                shell="Check the network and the proxy. For a private registry, run "
                "`{engine} login HOST`.",
            ),
        ],
        signs=[
            "^Failed to (query available provider packages|install provider|resolve provider)",
            "The provider .{1,300} could not be fetched from",
        ],
    ),
    Cause(
        "module_download",
        "A module could not be fetched",
        "Its source does not exist, has no such version, or is private.",
        [
            "Check the module's `source`, and its `version` or `ref`.",
            Either(
                portal="For a private module, have the stack's administrator add a token or key "
                "for its host under Settings → Module credentials.",
                shell="For a private module, check that `git clone` works with it, or run "
                "`{engine} login HOST` for a registry.",
            ),
        ],
        signs=[
            "^(Failed to download module|Module not found|Unreadable module directory)",
            "^(Error accessing remote module registry|Unresolvable module version constraint)",
            "^(Invalid module source address|Failed to expand subdir globs)",
        ],
    ),
)
