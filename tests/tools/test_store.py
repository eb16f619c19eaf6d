import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from iacportal.tools import ProviderStore, ToolError, contents
from iacportal.tools.cache import installed, prefix_of
from iacportal.tools.requirement import PLATFORM, Requirement
from iacportal.tools.store import Download
from tests.support.mirror import MAC_HASHES, Mirror, Package, Proxy, Registry, lock_entry
from tests.tools.jobs import Host, both_engines, locks_of, note_of, requiring, succeeds
from tests.tools.signing import SigningKey

DNS = Package("dns", "1.0.0")
TAMPERED = Package("dns", "1.0.0", "tampered")
NEEDS_DNS = requiring("acme/dns")
NEEDS_NULL = requiring("hashicorp/null")


@pytest.fixture
def engine():
    return "tofu"


@pytest.fixture
def mirror(tmp_path):
    with Mirror(tmp_path / "ca.pem") as mirror:
        yield mirror


@pytest.fixture
def host(tmp_path, engine, mirror):
    return Host(tmp_path, engine, mirror.url, {"ca_bundle": mirror.ca_bundle})


@pytest.fixture
def dns(host, mirror):
    mirror.publish(host.address("acme/dns"), DNS)
    return host.address("acme/dns")


def mac_lock(address, package):
    return lock_entry(address, package.version, [*MAC_HASHES, package.zh])


def stored_program(host):
    (program,) = host.store.root.rglob("terraform-provider-*")
    return program


def unpack(package, folder):
    folder.mkdir(parents=True)
    for name, content in package.files.items():
        (folder / name).write_bytes(content)
    return folder


@both_engines
def test_a_lock_file_from_a_mac_passes_every_time_after_one_download(host, mirror, dns):
    first = host.initialised(NEEDS_DNS, mac_lock(dns, DNS))
    mirror.requests.clear()
    later = host.initialised(NEEDS_DNS, mac_lock(dns, DNS))

    assert note_of(first, dns) == note_of(later, dns) == DNS.note
    assert mirror.requests == []


@both_engines
@pytest.mark.parametrize("others", [MAC_HASHES, ()], ids=["from a Mac", "zip hashes only"])
def test_a_tampered_provider_is_refused_even_once_another_stack_stored_it(host, mirror, others):
    address = host.address("acme/dns")
    mirror.publish(address, TAMPERED)
    # This lock file vouches for the tampered files, and names the genuine zip beside them.
    host.initialised(NEEDS_DNS, lock_entry(address, "1.0.0", [TAMPERED.h1, DNS.zh]))

    with pytest.raises(ToolError, match=r"acme/dns 1\.0\.0.*checksums.*tampered with"):
        host.job(NEEDS_DNS, lock_entry(address, "1.0.0", [*others, DNS.zh])).init()


def test_a_zip_matched_to_a_longer_list_of_hashes_proves_nothing_for_a_shorter(host, mirror):
    address = host.address("acme/dns")
    mirror.publish(address, TAMPERED)
    host.initialised(NEEDS_DNS, lock_entry(address, "1.0.0", [TAMPERED.zh, DNS.zh]))

    with pytest.raises(ToolError, match="checksums"):
        host.job(NEEDS_DNS, lock_entry(address, "1.0.0", [DNS.zh])).init()


def test_the_registrys_build_and_the_installed_one_live_side_by_side(host, mirror):
    address = host.address("hashicorp/null")
    version = locks_of(host.initialised(NEEDS_NULL))[address].version
    released = Package("null", version)
    mirror.publish(address, released)

    assert note_of(host.initialised(NEEDS_NULL, mac_lock(address, released)), address)
    assert note_of(host.initialised(NEEDS_NULL), address) is None


def test_one_stacks_download_does_not_upgrade_a_stack_without_a_lock_file(host, mirror, dns):
    host.initialised(NEEDS_DNS)
    mirror.publish(dns, Package("dns", "2.0.0"))
    host.initialised(requiring("acme/dns", ">= 2"))
    mirror.requests.clear()

    assert locks_of(host.initialised(NEEDS_DNS))[dns].version == "1.0.0"
    assert locks_of(host.initialised(requiring("acme/dns", "~> 2.0")))[dns].version == "2.0.0"
    assert mirror.requests == []


def test_opentofu_keeps_the_version_in_terraforms_lock_file(host, mirror):
    address = host.address("hashicorp/null")
    mirror.publish(address, Package("null", "3.1.0"))
    lock = lock_entry("registry.terraform.io/hashicorp/null", "3.1.0", MAC_HASHES)

    assert locks_of(host.initialised(NEEDS_NULL, lock))[address].version == "3.1.0"


def test_a_locked_provider_that_nothing_needs_is_not_fetched(host, mirror, dns):
    job = host.initialised('resource "terraform_data" "only" {}', mac_lock(dns, DNS))
    job.restore_providers()

    assert mirror.requests == []


@both_engines
def test_eight_cold_inits_at_once_share_one_download(host, mirror, dns):
    jobs = [host.job(NEEDS_DNS + 'resource "null_resource" "one" {}') for _ in range(8)]

    with ThreadPoolExecutor(len(jobs)) as pool:
        for result in pool.map(lambda job: job.init(), jobs):
            succeeds(result)

    assert len(mirror.downloads) == 1


def test_a_job_that_waits_for_anothers_download_can_be_canceled(host, dns, tmp_path):
    started, finish = threading.Event(), threading.Event()

    def slow_download(_):
        started.set()
        finish.wait()
        return Download("1.0.0", unpack(DNS, tmp_path / "dns"), from_zip=False)

    def cancel_after_the_first_try(process):
        if process.wait() == 0:
            raise KeyboardInterrupt
        return 1

    with ThreadPoolExecutor() as pool:
        other = pool.submit(host.store.obtain, Requirement(dns), slow_download, lambda: None)
        started.wait()
        try:
            with pytest.raises(KeyboardInterrupt):
                host.job(NEEDS_DNS, watch=cancel_after_the_first_try).init()
        finally:
            finish.set()
    assert other.result().h1 == DNS.h1


def test_a_truncated_copy_of_an_installed_provider_is_repaired_offline(host, mirror):
    main = 'resource "null_resource" "one" {}'
    host.initialised(main)
    os.truncate(stored_program(host), 1000)

    succeeds(host.initialised(main).run(["plan"]))
    assert mirror.requests == []


@pytest.mark.parametrize("damage", [b"", b"#!/bin/sh\n# as replaced\n"], ids=["cut", "same size"])
def test_a_damaged_download_is_fetched_again_at_the_same_version(host, mirror, dns, damage):
    host.initialised(NEEDS_DNS)
    mirror.publish(dns, Package("dns", "2.0.0"))
    whole = stored_program(host).read_bytes()
    stored_program(host).write_bytes(damage)

    assert locks_of(host.initialised(NEEDS_DNS))[dns].version == "1.0.0"
    assert stored_program(host).read_bytes() == whole


def test_a_damaged_record_is_written_again(host, dns):
    host.initialised(NEEDS_DNS)
    (record,) = host.store.root.rglob("*.json")
    record.write_text("{")

    assert note_of(host.initialised(NEEDS_DNS), dns) == DNS.note


def test_a_copied_store_is_hashed_once_and_needs_no_download(host, dns, tmp_path, monkeypatch):
    host.initialised(NEEDS_DNS)
    copy = ProviderStore(shutil.copytree(host.store.root, tmp_path / "copy"))
    hashed, hash_files = [], contents.file_hashes
    monkeypatch.setattr(contents, "file_hashes", lambda it: hashed.append(it) or hash_files(it))

    assert [copy.find(Requirement(dns)).h1 for _ in range(3)] == [DNS.h1] * 3
    assert len(hashed) == 1


def test_a_damaged_installation_is_named_and_blocks_no_locked_build(
    host, mirror, tmp_path, monkeypatch
):
    null, address = installed("terraform-provider-null")[0], host.address("hashicorp/null")
    released = Package("null", null.version)
    mirror.publish(address, released)
    unlocked, locked = host.job(NEEDS_NULL), host.job(NEEDS_NULL, mac_lock(address, released))
    monkeypatch.setenv("IACPORTAL_TOOLS_DIR", str(tmp_path / "tools"))
    copy = shutil.copytree(null.prefix, prefix_of(null.tool, null.version))
    os.truncate(next(copy.glob("plugins/**/terraform-provider-*")), 1000)

    with pytest.raises(ToolError, match=r"null .* is damaged.*iacportal tools install null="):
        unlocked.init()
    succeeds(locked.init())


@both_engines
def test_an_unpacked_mirror_folder_cannot_satisfy_zip_hashes(tmp_path, engine):
    host = Host(tmp_path, engine)
    address = host.address("acme/dns")
    unpack(TAMPERED, host.store.mirror / address / "1.0.0" / PLATFORM)

    with pytest.raises(ToolError, match="checksum"):
        host.job(NEEDS_DNS, lock_entry(address, "1.0.0", [DNS.zh])).init()
    job = host.initialised(NEEDS_DNS, lock_entry(address, "1.0.0", [TAMPERED.h1]))
    assert note_of(job, address) == TAMPERED.note


def test_a_provider_that_the_mirror_lacks_is_named(host):
    with pytest.raises(ToolError, match=r"acme/dns ~> 1\.2 could not be fetched.*mirror has it"):
        host.job(requiring("acme/dns", "~> 1.2")).init()


def test_a_stacks_own_variables_cannot_make_a_download_trusted(tmp_path, mirror):
    host = Host(tmp_path, mirror=mirror.url)
    mirror.publish(host.address("acme/dns"), DNS)
    env = {"SSL_CERT_FILE": "/workspace/stacks/app/ca.pem"}
    job = host.job(NEEDS_DNS, files={"ca.pem": mirror.ca_bundle.read_text()}, env=env)

    with pytest.raises(ToolError, match=r"certificate.*proxy and CA"):
        job.init(env=env)


def test_a_mirror_is_reached_through_the_proxy(tmp_path, engine, mirror):
    with Proxy(mirror) as proxy:
        network = {"proxy": proxy.url, "ca_bundle": mirror.ca_bundle}
        host = Host(tmp_path, engine, "https://mirror.example.test", network)
        mirror.publish(host.address("acme/dns"), DNS)
        host.initialised(NEEDS_DNS)

    assert set(proxy.requests) == {"mirror.example.test:443"}
    assert len(mirror.downloads) == 1


@both_engines
def test_a_private_registry_needs_its_token_and_a_good_signature(tmp_path, engine):
    address, forged = f"{Registry.HOST}/acme/dns", f"{Registry.HOST}/forged/dns"
    token, key = {"TF_TOKEN_registry_example_test": "opensesame"}, SigningKey()
    with Registry(tmp_path / "ca.pem", "opensesame") as registry, Proxy(registry) as proxy:
        host = Host(tmp_path, engine, "", {"proxy": proxy.url, "ca_bundle": registry.ca_bundle})
        registry.publish("acme", DNS, key)
        registry.publish("forged", TAMPERED, key, signed_by=SigningKey())

        with pytest.raises(ToolError, match=r"401.*credential"):
            host.job(requiring(address)).init()
        with pytest.raises(ToolError, match=r"signature.*tampered with"):
            host.job(requiring(forged)).init(env=token)
        with pytest.raises(ToolError, match=r"checksums.*tampered with"):
            host.job(requiring(address), mac_lock(address, TAMPERED)).init(env=token)
        succeeds(host.job(requiring(address)).init(env=token))

    from_a_mac = host.initialised(requiring(address), mac_lock(address, DNS))
    assert note_of(from_a_mac, address) == DNS.note


@pytest.mark.parametrize(
    "url", ["http://mirror.example.test", "https://me:hunter2@mirror.example.test", "no/folder"]
)
def test_an_unusable_mirror_setting_is_refused(tmp_path, url):
    with pytest.raises(ToolError, match="provider mirror") as refusal:
        ProviderStore(tmp_path, url)
    assert "hunter2" not in str(refusal.value)
