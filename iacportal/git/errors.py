"""How git fails: what its complaints mean, and what to do about them."""

import re
from collections.abc import Collection, Sequence

from iacportal.phrases import first_few

MAX_QUOTE = 400
MAX_LISTED = 10
PROGRESS = re.compile(r"(remote: )?(\w+ing (objects|deltas)|Total \d)")
NO_SUCH_REF = re.compile(r"couldn't find remote ref|not our ref|unadvertised object")
# The first match wins: git follows most causes with a vaguer line of its own.
CAUSES = (
    (
        r"No space left on device|Disk quota exceeded",
        "the worker's disk is full. Free some space",
    ),
    (
        r"HOST IDENTIFICATION HAS CHANGED|Host key for .* has changed",
        "the host's SSH key is not the pinned one. If its owner has replaced the key, pin the "
        "new one; otherwise someone may be intercepting the connection",
    ),
    (
        r"Host key verification failed",
        "no SSH key and pinned host key are saved for this host and port. Save both",
    ),
    (
        r"Permission denied \(",
        "the host refused the SSH key. Give the key read access to the repository",
    ),
    (r"ssh: (command )?not found", "ssh is not installed on this worker. Install OpenSSH's client"),
    (
        r"resolve proxy|CONNECT tunnel failed|from proxy after CONNECT|returned error: 407",
        "the proxy did not pass the request on. Check the portal's proxy settings",
    ),
    (
        r"could not read (Username|Password)|Authentication failed|returned error: 40[13]",
        "the host refused access. Check the address, and save a token that can read the repository",
    ),
    (
        r"returned error: 30\d",
        "the host redirects elsewhere, and this fetch may not follow a redirect. Use the "
        "repository's current clone address, which usually ends in .git",
    ),
    (r"returned error: (5\d\d|429)", "the host answered with an error. Try again later"),
    (
        r"(?i)repository( '.*')? not found|not appear to be a git repo|could not be found"
        r"|is this a git repository",
        "there is no repository at that address, or it is private. Check the address and "
        "the credentials",
    ),
    (
        r"(?i)certificate",
        "the host's TLS certificate is not trusted. If a private authority signed it, add that "
        "authority to the portal's CA bundle",
    ),
    (r"Could not resolve host", "the host's name is unknown. Check the address and the DNS"),
    (
        r"(?i)failed to connect|connect to (host|server)|connection (refused|reset|closed|timed)"
        r"|empty reply|RPC failed|handshake",
        "the host cannot be reached, or hung up. Check the address, the network and the proxy",
    ),
    (
        r"mismatched algorithms",
        "it uses SHA-256 object ids, which are not supported. Use a SHA-1 repository",
    ),
)
LFS_CAUSES = (
    (
        r"(?i)credentials for .* not found|authentication required|authorization error",
        "the host refused access. Save a token that can read the repository and its LFS files",
    ),
    (
        r"\[4(04|10)\]|(?i:object does not exist|object not found)",
        "the host lacks the content. Push it with `git lfs push --all`",
    ),
    (r"(?i)expected OID|file too large", "what the host sent does not match the pointer"),
    *CAUSES,
)


class GitError(Exception):
    """The message names the cause and the fix, and never holds a credential."""


class GitCanceled(GitError):
    """The caller asked to stop, and git has been stopped."""


class GitFailed(GitError):
    """Git failed for no reason that is known, so the cache is suspect."""


class RefMissing(GitError):
    """The repository answered, but has no such branch, tag or commit."""


def fetch_failure(url: str, errors: str, secrets: Sequence[str]) -> GitError:
    said = quoted(errors, secrets)
    if NO_SUCH_REF.search(errors):
        return RefMissing(f"Cannot fetch {url}. {said}")
    for pattern, cause in CAUSES:
        if re.search(pattern, errors):
            return GitError(f"Cannot fetch {url}: {cause}. {said}")
    return GitFailed(f"Cannot fetch {url}. Check that `git clone` works with it. {said}")


def lfs_cause(errors: str) -> str:
    causes = (cause for pattern, cause in LFS_CAUSES if re.search(pattern, errors))
    cause = next(causes, "check that `git lfs pull` works with the repository")
    return f"{cause[0].upper()}{cause[1:]}."


def listed(paths: Collection[str]) -> str:
    """The first few, fit to be stored and shown whatever bytes their names have."""
    return first_few([(p if p.isprintable() else ascii(p))[:MAX_QUOTE] for p in paths], MAX_LISTED)


def quoted(errors: str, secrets: Sequence[str] = ()) -> str:
    """The end of what git said, without progress, control characters or credentials."""
    for secret in secrets:
        errors = errors.replace(secret, "***")
    lines = [line for line in errors.splitlines() if not PROGRESS.match(line)]
    # A server's own text could hold the token in a form that cannot be recognised.
    text = " ".join(" ".join(line for line in lines if not line.startswith("remote:")).split())
    text = re.sub(r"(?<=://)[^/\s]*@", "", text).partition(" Please make sure you have")[0]
    return f"Git said: {''.join(filter(str.isprintable, text))[-MAX_QUOTE:] or 'nothing'}"
