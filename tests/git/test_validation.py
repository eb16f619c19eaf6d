import subprocess
from pathlib import Path

import pytest

from iacportal.git import (
    GitError,
    HostAccess,
    access_secrets,
    clean_known_hosts,
    clean_path,
    clean_ref,
    clean_ssh_key,
    clean_url,
    url_host,
    url_transport,
)
from tests.git.keys import key_pair

PRIVATE, PUBLIC = key_pair()


@pytest.mark.parametrize(
    ("typed", "cleaned", "host", "transport"),
    [
        (" HTTPS://Git.Example:443/A.git\r\n", "https://git.example/A.git", "git.example", "https"),
        (
            "https://ada@git.example:8443/a",
            "https://git.example:8443/a",
            "git.example:8443",
            "https",
        ),
        ("http://[::1]:3000/a", "http://[::1]:3000/a", "[::1]:3000", "https"),
        ("git@git.example:team/a.git", "git@git.example:team/a.git", "git.example", "ssh"),
        ("ssh://git@git.example:7999/a", "ssh://git@git.example:7999/a", "git.example:7999", "ssh"),
        ("file:///srv/git/my%20repo/", "/srv/git/my repo", "", "local"),
    ],
)
def test_usual_addresses_are_understood(typed, cleaned, host, transport):
    assert clean_url(typed, local_roots=[Path("/srv/git")]) == cleaned
    assert (url_host(cleaned), url_transport(cleaned)) == (host, transport)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "empty"),
        ("--upload-pack=id", "git option"),
        ("ssh://-oProxyCommand=id/a", "host is not valid"),
        ("ssh://-oX@git.example/a", "user name"),
        ("git@git.example:-a", "names no repository"),
        ("ext::id", "not a repository address"),
        ("git://git.example/a", "git://"),
        ("http://git.example/a", "Use https://"),
        ("http://localhost.example/a", "Use https://"),
        ("https:/git.example/a", "not a repository address"),
        ("git.example/team/a", "not a repository address"),
        ("https://git.example", "names no repository"),
        ("https://git.example/a\nb", "line break"),
        ("https://ada:hunter2@git.example/a", "password"),
        ("ada:hunter2@git.example:a", "password"),
        ("https://ada:hunter2/x@git.example/a", "host is not valid"),
        ("https://git.example/a?token=hunter2", "cannot hold"),
        ("https://git.example/" + "a" * 1000, "longer than"),
        ("/etc", "IACPORTAL_LOCAL_REPOSITORIES"),
    ],
)
def test_bad_addresses_are_refused_without_repeating_a_password(url, cause):
    with pytest.raises(GitError, match=cause) as refusal:
        clean_url(url, local_roots=())
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("path", ["allowed/link", "allowed/../private", "allowed-too/a"])
def test_a_local_path_must_really_be_under_an_allowed_folder(tmp_path, path):
    (tmp_path / "allowed").mkdir()
    (tmp_path / "allowed/link").symlink_to(tmp_path / "private")
    with pytest.raises(GitError, match="IACPORTAL_LOCAL_REPOSITORIES"):
        clean_url(str(tmp_path / path), local_roots=[tmp_path / "allowed"])


@pytest.mark.parametrize("name", ["main", "release/1.2", "v1.0.0+build", "größe"])
def test_branch_names_are_trimmed(name):
    assert clean_ref(f" {name}\r\n") == name


@pytest.mark.parametrize(
    "name", ["", "--upload-pack=id", "+main", "a:b", "a b", "a..b", "a*", "a.lock", "a/", "a^", "@"]
)
def test_bad_branch_names_are_refused(name):
    with pytest.raises(GitError, match="branch"):
        clean_ref(name)


@pytest.mark.parametrize(
    ("typed", "cleaned"), [("", "."), ("./", "."), (" envs//prod/ ", "envs/prod"), ("a/../b", "b")]
)
def test_paths_are_normalised(typed, cleaned):
    assert clean_path(typed) == cleaned


@pytest.mark.parametrize("path", ["..", "a/../../b", "/etc", "//etc"])
def test_a_path_cannot_leave_the_checkout(path):
    with pytest.raises(GitError, match="leaves the checkout"):
        clean_path(path)


def test_a_key_saved_on_windows_equals_a_clean_one():
    assert clean_ssh_key("\ufeff\r\n" + PRIVATE.strip().replace("\n", "\r\n")) == PRIVATE


@pytest.mark.parametrize("kind", [["-t", "ed25519"], ["-t", "ecdsa", "-m", "PEM"]])
def test_a_key_with_a_passphrase_is_refused_by_name(tmp_path, kind):
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", *kind, "-a", "1", "-N", "made-up", "-f", key], check=True)
    with pytest.raises(GitError, match="passphrase"):
        clean_ssh_key(key.read_text())


@pytest.mark.parametrize(
    ("text", "cause"), [(PUBLIC, "not the .pub"), (PRIVATE[:120], "incomplete")], ids=["pub", "cut"]
)
def test_what_is_not_a_private_key_is_refused(text, cause):
    with pytest.raises(GitError, match=cause):
        clean_ssh_key(text)


def test_a_bare_host_key_gets_its_host():
    assert clean_known_hosts(f"{PUBLIC} root@box", host="git.example") == f"git.example {PUBLIC}\n"
    assert clean_known_hosts(PUBLIC, host="git.example:7999") == f"[git.example]:7999 {PUBLIC}\n"


def test_keyscan_output_is_accepted_as_pasted():
    pasted = f"# git.example:22 SSH-2.0\r\n\r\ngit.example {PUBLIC}\r\n"
    assert clean_known_hosts(pasted, host="git.example") == f"git.example {PUBLIC}\n"


@pytest.mark.parametrize(
    "text",
    ["", "SHA256:abcdef", f"other.example {PUBLIC}", PUBLIC[:40]],
    ids=["empty", "fingerprint", "other host", "cut"],
)
def test_a_useless_host_key_is_refused(text):
    with pytest.raises(GitError, match=r"ssh-keyscan git\.example"):
        clean_known_hosts(text, host="git.example")


def test_secrets_are_listed_in_their_printed_forms_and_kept_out_of_repr():
    access = HostAccess("git.example", username="ada", token="made/up", ssh_key=PRIVATE)
    key_line = PRIVATE.splitlines()[2]
    assert {"made/up", "made%2Fup", "YWRhOm1hZGUvdXA=", key_line} <= {*access_secrets([access])}
    assert "made/up" not in repr(access)
    assert key_line not in repr(access)
