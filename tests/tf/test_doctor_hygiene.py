import json

import msgspec
import pytest

from iacportal.tf.doctor.checks.programs import programs_of
from iacportal.tf.doctor.facts import EngineFact
from iacportal.tf.doctor.secretive import is_secret_name
from iacportal.tf.doctor.sources import shown, why_it_moves
from tests.tf.doctoring import check, places, report_of, texts

TOFU = EngineFact("tofu", "1.11.5")
LOCK = ".terraform.lock.hcl"
UNTIDY = """module "net" {
  source = "git::https://example.test/net.git//vpc?ref=main"
}
resource "aws_db_instance" "main" {
  lifecycle {
    ignore_changes = all
  }
  provisioner "local-exec" {
    command = "psql -h ${self.address} | jq ."
  }
}
output "db_password" {
  value = var.anything
}
"""
UNTIDY_JSON = {
    "module": {"net": {"source": "git::https://example.test/net.git//vpc?ref=main"}},
    "resource": {
        "aws_db_instance": {
            "main": {
                "lifecycle": {"ignore_changes": "all"},
                "provisioner": [{"local-exec": {"command": "psql -h ${self.address} | jq ."}}],
            }
        }
    },
    "output": {"db_password": {"value": "${var.anything}"}},
}
FINDINGS = [
    "module-versions",
    "provider-versions",
    "ignore-all",
    "provisioners",
    "prevent-destroy",
    "sensitive-outputs",
    "programs",
]


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("main.tf", UNTIDY, [1, 4, 6, 8, 4, 12, 9]),
        ("main.tofu", "\ufeff" + UNTIDY.replace("\n", "\r\n"), [1, 4, 6, 8, 4, 12, 9]),
        ("main.tf.json", json.dumps(UNTIDY_JSON, indent=1), [3, 9, 11, 15, 9, 24, 16]),
    ],
    ids=["plain", "windows", "json"],
)
def test_findings_have_their_line_in_every_syntax(tmp_path, name, text, lines):
    report = report_of(tmp_path, {name: text}, has_program=lambda program: program != "jq")
    found = [places(report, f"hygiene.{each}") for each in FINDINGS]
    assert found == [[f"{name}:{line}"] for line in lines]
    assert all(each.fix for each in report.checks if each.status in ("warn", "fail"))


def test_an_override_file_settles_what_it_changes_and_no_more(tmp_path):
    override = """
    module "net" { source = "git::https://example.test/net.git?ref=v1.2.0" }
    resource "aws_db_instance" "main" {
      lifecycle { prevent_destroy = true }
    }
    output "db_password" { sensitive = true }
    """
    report = report_of(tmp_path, {"main.tf": UNTIDY, "a_override.tf": override})
    for settled in ("module-versions", "prevent-destroy", "sensitive-outputs"):
        assert check(report, f"hygiene.{settled}").status == "pass"
    assert places(report, "hygiene.ignore-all") == ["main.tf:6"]


@pytest.mark.parametrize(
    ("source", "version", "moves"),
    [
        ("./net", "", False),
        ("acme/net/aws", "", True),
        ("acme/net/aws//modules/subnet", "~> 2.1", False),
        ("modules.example.test/acme/net/aws", ">= 2", True),
        ("acme/net/aws", ">= 2, < 3", False),
        ("acme/net/aws", None, False),
        ("github.com/acme/net", "", True),
        ("git@example.test:acme/net.git?ref=vpc/v1.2.3", "", False),
        ("git::ssh://git@example.test/net.git?depth=1&ref=1.2.0-rc.1", "", False),
        ("git::https://example.test/net.git?ref=51d462976d84", "", False),
        ("git::https://example.test/net.git?ref=release/1.2", "", True),
        ("git::https://example.test/net.git?ref=1.x", "", True),
        ("https://example.test/net-1.0.zip", "", False),
        ("oci://example.test/net", "", True),
    ],
)
def test_a_module_source_is_pinned_or_moves(source, version, moves):
    assert bool(why_it_moves(source, version)) is moves


def test_a_source_is_shown_without_its_credentials():
    source = "git::https://bot:hun/ter2@example.test/net.git?sshkey=AAAA&ref=v1"
    assert shown(source) == "git::https://example.test/net.git?ref=v1"


def test_a_lock_file_has_to_be_committed_complete_and_for_this_engine(tmp_path):
    main = 'resource "random_id" "a" {}\nresource "terraform_data" "b" {}\n'
    lock = 'provider "registry.{}/hashicorp/random" {{\n  version = "3.6.0"\n}}\n'

    def verdict(content, tracked):
        report = report_of(tmp_path, main, engine=TOFU, lock_file=content.encode(), tracked=tracked)
        return check(report, "hygiene.lock-file")

    assert verdict(lock.format("opentofu.org"), [LOCK]).status == "pass"
    assert verdict(lock.format("opentofu.org"), None).status == "note"
    assert "not committed" in verdict(lock.format("opentofu.org"), []).summary
    assert "other engine" in verdict(lock.format("terraform.io"), [LOCK]).evidence[0].text
    assert "not locked" in verdict("# Empty\n", [LOCK]).evidence[0].text
    assert "no lock file" in verdict("", []).summary
    assert "cannot be read" in verdict("<<<<<<< HEAD", [LOCK]).summary


def test_states_in_git_are_found_by_name_or_content_but_not_a_neighbours(tmp_path):
    state = '{"version": 4, "terraform_version": "1.9.0", "serial": 1, "lineage": "a"}'
    files = {
        "terraform.tfstate.backup": "",
        "old/copy.txt": state,
        "../../top.tfstate": state,
        "../other/terraform.tfstate": state,
        "backend.tfstate.tf": "",
        "data.json": '{"serial": 1}',
    }
    found = places(report_of(tmp_path, files, tracked=list(files)), "hygiene.state-in-git")
    assert found == ["../../top.tfstate", "old/copy.txt", "terraform.tfstate.backup"]


def test_secrets_in_var_files_are_named_and_never_quoted(tmp_path):
    files = {
        "main.tf": 'variable "seed" { sensitive = true }',
        "prod.tfvars": """token_ttl = "1h"
            key_name = "deploy"
            password_length = 20
            admin_password = "CHANGE_ME"
            api_token = ""
            db_secret = "arn:aws:secretsmanager:eu-west-1:1:secret:db"
            seed = "plum-7731"
            database = { user = "app", password = "plum-7732" }
            url = "postgres://app:plum-7733@db/app"
            """,
        "a.auto.tfvars.json": '\ufeff{\r\n"size": 1,\r\n"clientSecret": "plum-7734"}',
        "local.tfvars": 'password = "plum-7735"',
    }
    report = report_of(tmp_path, files, tracked=["prod.tfvars", "a.auto.tfvars.json"])
    assert places(report, "hygiene.secrets-in-git") == [
        "a.auto.tfvars.json:3",
        *(f"prod.tfvars:{line}" for line in (7, 8, 9)),
    ]
    assert b"plum" not in msgspec.json.encode(report)


def test_the_end_of_a_name_says_whether_it_is_a_secret():
    secret = "db_password apiKey GITHUB_TOKEN private_key_pem kube_config_raw aws_secret_access_key"
    plain = """token_ttl key_name password_length secret_arn public_key kms_key bypass
        manage_master_user_password partition_key image_pull_secrets credentials_file"""
    assert list(filter(is_secret_name, f"{secret} {plain}".split())) == secret.split()


def test_outputs_are_judged_by_name_and_by_value(tmp_path):
    main = """
    output "login" { value = nonsensitive(random_password.db.result) }
    output "key" { value = tls_private_key.a.private_key_pem }
    output "db_secret" { value = aws_secretsmanager_secret.db.arn }
    output "token" { value = sensitive(var.token) }
    output "token_ttl" { value = var.token_ttl }
    """
    found = places(report_of(tmp_path, main), "hygiene.sensitive-outputs")
    assert found == ["main.tf:2", "main.tf:3"]


def test_a_configured_provider_is_reported_once_and_only_in_a_child(tmp_path):
    provider = 'provider "aws" { region = "eu-west-1" }\n'
    calls = "".join(f'module "{name}" {{ source = "../../modules/net" }}\n' for name in "ab")
    files = {
        "main.tf": provider + calls,
        "../../modules/net/main.tf": provider + 'provider "aws" { alias = "peer" }\n',
    }
    found = places(report_of(tmp_path, files), "hygiene.child-providers")
    assert found == ["../../modules/net/main.tf:1"]


def test_programs_are_found_wherever_a_configuration_starts_one(tmp_path):
    main = """
    data "external" "a" { program = ["python3", "${path.module}/a.py"] }
    provider "kubernetes" {
      exec { command = "aws" }
    }
    provider "helm" {
      kubernetes = { exec = { command = "kubelogin" } }
    }
    resource "terraform_data" "a" {
      provisioner "local-exec" {
        interpreter = ["pwsh", "-Command"]
        command     = "Get-Date"
      }
      provisioner "local-exec" {
        command = <<-EOT
          ${path.module}/run.sh ${join(",", var.names)}
          kubectl apply -f x
        EOT
      }
      provisioner "remote-exec" { inline = ["apt-get update"] }
    }
    """
    report = report_of(tmp_path, main, has_program=lambda name: name == "/bin/sh")
    found = [text.split()[-1].rstrip(".") for text in texts(report, "hygiene.programs")]
    assert found == ["pwsh", "kubectl", "python3", "aws", "kubelogin"]


@pytest.mark.parametrize(
    ("script", "programs"),
    [
        ("cd x && A=1 make all; echo 'a | b' # c", ["make"]),
        ('for f in $(ls); do\n  gzip "$f"\ndone', ["ls", "gzip"]),
        ("cat <<EOF\nnot a program\nEOF", ["cat"]),
        ("go() { curl x; }\ngo", ["curl"]),
        ("command -v jq && jq .", []),
        ("timeout 30 helm list", ["timeout", "helm"]),
    ],
)
def test_a_script_is_read_as_a_shell_reads_it(script, programs):
    assert programs_of(["sh", "-c", script]) == ["sh", *programs]
