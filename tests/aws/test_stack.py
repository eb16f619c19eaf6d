"""The real AWS provider against moto, with state in moto's S3.

Each engine command takes seconds with this provider, so the tests share three plans of one stack.
"""

import json

import boto3
import pytest
from botocore.config import Config

from apps.demo.aws import NEXT_RELEASE, OPEN_SSH_AND_REPLACE_TABLE, STATE_BUCKET
from apps.stacks.models import Stack
from apps.states.versions import held_version, versions_of
from tests.aws.shop import PATH, Shop, add_stack_on, running_moto
from tests.support import hcl

VPC = "module.shop.aws_vpc.main"
GROUP = "module.shop.aws_security_group.web"
BUCKET = "module.shop.aws_s3_bucket.assets"
TABLE = "module.shop.aws_dynamodb_table.orders"


@pytest.fixture(scope="module")
def moto(tmp_path_factory):
    with running_moto(tmp_path_factory.mktemp("moto")) as moto:
        yield moto


@pytest.fixture(scope="module")
def aws(moto):
    session = boto3.Session(
        aws_access_key_id=moto.client_env["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=moto.client_env["AWS_SECRET_ACCESS_KEY"],
        region_name="us-east-1",
    )
    config = Config(proxies={}, defaults_mode="standard")
    return lambda service: session.client(service, endpoint_url=moto.url, config=config)


@pytest.fixture(scope="module")
def portal(running_portal):
    with running_portal("postgres") as portal:
        yield portal


@pytest.fixture(scope="module")
def shop(portal, moto, tmp_path_factory):
    return Shop(portal, moto, tmp_path_factory.mktemp("repos"))


@pytest.fixture(scope="module")
def first(portal, shop):
    return portal.ship(shop.slug)


@pytest.fixture(scope="module")
def second(portal, shop, first):
    shop.edit(NEXT_RELEASE)
    return portal.ship(shop.slug)


@pytest.fixture(scope="module")
def risky(portal, shop, aws, second):
    """Planned after someone has renamed the VPC by hand."""
    [vpc] = vpcs_named(aws, "shop-prod")
    aws("ec2").create_tags(Resources=[vpc["VpcId"]], Tags=[{"Key": "Name", "Value": "by-hand"}])
    shop.edit(OPEN_SSH_AND_REPLACE_TABLE)
    return portal.plan(shop.slug)


def vpcs_named(aws, name):
    return aws("ec2").describe_vpcs(Filters=[{"Name": "tag:Name", "Values": [name]}])["Vpcs"]


def counts(run):
    return {action: count for action, count in run["summary"].items() if count}


def rules_by_address(run, level):
    rules = {}
    for finding in run["findings"]:
        if finding["level"] == level:
            rules.setdefault(finding["address"], set()).add(finding["rule"])
    return rules


def test_the_first_apply_creates_everything(aws, first):
    assert counts(first) == {"create": 4}
    named = [{"Name": "group-name", "Values": ["shop-prod-web"]}]
    [group] = aws("ec2").describe_security_groups(Filters=named)["SecurityGroups"]
    [vpc] = aws("ec2").describe_vpcs(VpcIds=[group["VpcId"]])["Vpcs"]
    assert vpc["CidrBlock"] == "10.20.0.0/16"
    assert "shop-prod-assets" in [each["Name"] for each in aws("s3").list_buckets()["Buckets"]]
    assert aws("dynamodb").list_tables()["TableNames"] == ["shop-prod-orders"]


def test_a_second_change_passes_the_gate_with_no_false_drift(portal, aws, second):
    diff = portal.changes_of(second)
    assert [change["address"] for change in diff["changes"]] == [BUCKET]
    assert diff["drift"] == []
    assert second["findings"] == []
    tags = aws("s3").get_bucket_tagging(Bucket="shop-prod-assets")["TagSet"]
    assert tags == [{"Key": "Release", "Value": "1.5.0"}]


def test_state_stays_in_s3_and_is_snapshotted_after_each_apply(aws, shop, first, second):
    stored = aws("s3").list_objects_v2(Bucket=STATE_BUCKET)["Contents"]
    assert [each["Key"] for each in stored] == ["prod.tfstate"]  # And no lock left behind.
    state = json.load(aws("s3").get_object(Bucket=STATE_BUCKET, Key="prod.tfstate")["Body"])
    stack = Stack.objects.get(slug=shop.slug)
    snapshots = list(versions_of(stack))

    assert held_version(stack) is None
    assert [each.run_id for each in snapshots] == [second["id"], first["id"]]
    assert json.loads(snapshots[0].read())["resources"] == state["resources"]
    assert stack.inventory.resource_count == 4
    assert stack.runs.first().state_address == f"s3://{STATE_BUCKET}/prod.tfstate"


def test_opening_ssh_and_replacing_the_table_are_flagged(risky):
    assert counts(risky) == {"update": 2, "replace": 1}
    assert rules_by_address(risky, "review") == {
        GROUP: {"open-ingress"},
        TABLE: {"critical-delete"},
        VPC: {"drift-overwritten"},
    }


def test_each_risk_must_be_acknowledged(portal, risky):
    flagged = rules_by_address(risky, "review")
    rules = set().union(*flagged.values())
    for address in (GROUP, TABLE):
        reply = portal.approver1.call(
            "POST",
            f"/runs/{risky['id']}/approvals",
            digest=risky["digest"],
            acknowledge=sorted(rules - flagged[address]),
            reason="Looks right",
        )
        assert (reply.status_code, reply.json()["code"]) == (422, "unacknowledged")
    assert portal.run(portal.approve(risky))["status"] == "approved"


def test_a_tag_changed_by_hand_is_real_drift(portal, risky):
    assert [change["address"] for change in portal.changes_of(risky)["drift"]] == [VPC]
    [finding] = [each for each in risky["findings"] if each["rule"].startswith("drift")]
    assert "tags.Name" in finding["message"]


def test_an_s3_backend_without_locking_is_blocked(portal, moto, shop, repo, slug):
    settings = (shop.repo.path / PATH / "backend.tf").read_text()
    unlocked = settings.replace("use_lockfile = true", "").replace("prod.tfstate", slug)
    repo.commit({"backend.tf": unlocked, "main.tf": hcl.ONE_RESOURCE % "a"})
    run = portal.plan(add_stack_on(moto, portal, slug, repo), expect="blocked")

    assert rules_by_address(run, "block") == {"": {"backend-unlocked"}}
    assert "use_lockfile" in run["error"]
