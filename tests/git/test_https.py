import os
import secrets
import socket
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from iacportal.git import GitCanceled, GitError, Remote, access_environment, access_secrets
from iacportal.sandbox import Mount, Sandbox
from iacportal.tools import find_engine, find_program
from tests.support.repos import Repo, serve_repos


@pytest.fixture
def host(repos, repo):
    repo.commit({"main.tf": "1"}, "First")
    with serve_repos(repos, token=secrets.token_hex(12)) as host:
        yield host


@pytest.fixture
def trusting(config, host):
    return replace(config, ca_bundle=host.ca_bundle)


@pytest.fixture
def private(host, trusting):
    return Remote(host.url("infra"), config=trusting, access=[host.access])


@pytest.fixture
def silent_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/infra"


def command_lines():
    lines = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            lines.append(os.fsdecode(path.read_bytes()))
    return "\n".join(lines)


def test_a_token_fetches_a_private_repository_and_its_submodule(repos, repo, private, dest):
    module = Repo(repos / "module")
    repo.submodule("vendor", "../module", module.commit({"main.tf": "pinned"}))
    module.commit({"main.tf": "later"})
    private.checkout(private.fetch("main").id, dest)
    assert (dest / "vendor/main.tf").read_text() == "pinned"


@pytest.mark.parametrize("token", ["", "wrong"])
def test_a_missing_or_wrong_token_is_named(host, trusting, token):
    remote = Remote(host.url("infra"), config=trusting, access=[replace(host.access, token=token)])
    with pytest.raises(GitError, match="save a token"):
        remote.fetch("main")


def test_the_cache_gives_nothing_to_a_caller_without_the_token(host, trusting, private, dest):
    commit = private.fetch("main").id
    with pytest.raises(GitError, match="refused access"):
        Remote(host.url("infra"), config=trusting).checkout(commit, dest)


def test_an_untrusted_certificate_is_named(host, config):
    with pytest.raises(GitError, match="CA bundle"):
        Remote(host.url("infra"), config=config, access=[host.access]).fetch("main")
    assert host.authorizations == []


def test_a_missing_repository_is_named(host, trusting):
    with pytest.raises(GitError, match="no repository at that address"):
        Remote(host.url("absent"), config=trusting, access=[host.access]).fetch("main")


def test_a_failing_host_leaves_the_token_nowhere(host, private, config):
    seen = []
    host.failing = True
    host.before_answer = lambda: seen.append(command_lines())

    with pytest.raises(GitError, match=r"answered with an error.*500") as failure:
        private.fetch("main")

    assert host.url("infra") in seen[0]
    files = [
        os.fsdecode(path.read_bytes()) for path in config.cache_dir.rglob("*") if path.is_file()
    ]
    everything = "\n".join([str(failure.value), *seen, *files])
    assert [form for form in access_secrets([host.access]) if form in everything] == []


def test_a_token_does_not_follow_a_redirect(repos, host, private):
    with serve_repos(repos, token="", tls=False) as other:
        host.redirect_to = other.url("")
        with pytest.raises(GitError, match="redirects elsewhere"):
            private.fetch("main")
    assert other.authorizations == []


def test_a_submodule_on_another_host_does_not_get_the_token(repos, repo, private, dest):
    pinned = Repo(repos / "module").commit({"main.tf": "public"})
    with serve_repos(repos, token="", tls=False) as other:
        private.checkout(repo.submodule("vendor", other.url("module"), pinned), dest)
    assert set(other.authorizations) == {None}


def test_other_hosts_go_through_the_proxy_and_loopback_does_not(repos, host, trusting):
    with serve_repos(repos, token="", tls=False) as proxy:
        config = replace(trusting, proxy=f"http://ada:hunter2@{proxy.host}")
        direct = Remote(host.url("infra"), config=config, access=[host.access])
        assert direct.fetch("main").subject == "First"
        with pytest.raises(GitError, match="proxy did not pass") as failure:
            Remote("https://git.invalid/infra", config=config).fetch("main")
    assert "hunter2" not in str(failure.value)


def test_a_closed_port_is_named(config):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"https://127.0.0.1:{unused.getsockname()[1]}/infra"
        with pytest.raises(GitError, match="cannot be reached"):
            Remote(url, config=config).fetch("main")


def test_a_silent_host_is_given_up_on(config, silent_url):
    with pytest.raises(GitError, match="does not answer"):
        Remote(silent_url, config=replace(config, answer_seconds=0.3)).fetch("main")


def test_a_slow_transfer_may_outlast_the_wait_for_an_answer(repo, host, trusting):
    head = repo.commit({"blob": secrets.token_hex(256 * 1024)})
    host.before_chunk = lambda: time.sleep(0.012)
    config = replace(trusting, answer_seconds=3)
    assert Remote(host.url("infra"), config=config, access=[host.access]).fetch("main").id == head


def test_cancel_stops_a_fetch(config, silent_url):
    remote = Remote(silent_url, config=config, canceled=lambda: silent_url in command_lines())
    with pytest.raises(GitCanceled):
        remote.fetch("main")
    assert not list(config.cache_dir.glob("*/*/access"))


def test_the_engine_fetches_a_private_module_by_tag(repos, host, tmp_path):
    module = Repo(repos / "module")
    module.git("tag", "v1", module.commit({"main.tf": "# tagged"}))
    module.commit({"main.tf": "# later"})
    workdir = tmp_path / "work"
    workdir.mkdir()
    access = Mount(tmp_path / "access", "/run/git")
    engine = Mount(find_engine("tofu").path, "/engine")
    env = access_environment([host.access], folder=access.source, seen_as=access.target)

    with serve_repos(repos, token="", tls=False) as public:
        (workdir / "main.tf").write_text(
            f'module "private" {{ source = "git::{host.url("module")}?ref=v1" }}\n'
            f'module "public" {{ source = "git::{public.url("module")}" }}\n'
        )
        init = Sandbox(find_program("bwrap"), ca_bundle=host.ca_bundle).start(
            ["/engine", "init"],
            workdir=workdir,
            env={**env, "CHECKPOINT_DISABLE": "1"},
            mounts=[access, engine],
            record=tmp_path / "record",
        )
        assert init.wait() == 0, init.stderr.read_text()

    assert (workdir / ".terraform/modules/private/main.tf").read_text() == "# tagged"
    assert set(public.authorizations) == {None}
    assert {path.stat().st_mode & 0o777 for path in access.source.iterdir()} == {0o600}
    left = os.fsdecode(b"".join(path.read_bytes() for path in workdir.rglob("*") if path.is_file()))
    assert [form for form in access_secrets([host.access]) if form in left + str(env)] == []
