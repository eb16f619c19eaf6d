"""Versions across stacks, and finding a resource."""

from itertools import pairwise

import pytest
from django.utils import timezone

from apps.fleet.resources import every_hit, hits_of, resources_matching
from apps.fleet.uses import module_name, rank_of
from apps.fleet.versions import versions_across
from apps.stacks.models import Stack
from tests.support.fleet import examine, held, module, plan_with, provider, sibling, stock

ROLE = "arn:aws:iam::111111111111:role/deploy"


def versions(name, **filters):
    (found,) = versions_across(Stack.objects.all(), name=name, **filters).components
    return [(each.version, each.standing, *map(str, each.stacks)) for each in found.releases]


def search(text):
    visible = Stack.objects.all()
    found = resources_matching(visible, text)
    hits = hits_of(found, visible)
    assert hits == list(every_hit(found, visible))
    return [(str(hit.resource.stack), hit.resource.address, hit.match, *hit.rivals) for hit in hits]


def test_versions_are_in_real_order_and_commits_have_none():
    ordered = ["0.9.0", "v1.9.0", "1.10.0-beta1", "1.10.0-rc2", "1.10.0-rc10", "vpc-v1.10.0", "v2"]
    assert all(rank_of(older) < rank_of(newer) for older, newer in pairwise(ordered))
    assert rank_of("v1.2") == rank_of("1.2.0+build5")
    assert {rank_of(each) for each in ("", "main", "1234567", "9f2c1ab", "9" * 5000)} == {None}


@pytest.mark.parametrize(
    "source",
    [
        "git::https://bot:made-up-token@example.com/acme/mods.git//vpc?ref=v1.0.0",
        "git::ssh://git@example.com/acme/mods//vpc?sshkey=made-up-key&ref=main",
        "git@example.com:acme/mods.git//vpc",
        "git::https://Example.com/acme/mods.git?ref=v2//vpc",
    ],
)
def test_a_module_has_one_name_without_credentials(source):
    assert module_name(source) == "example.com/acme/mods//vpc"


def test_the_latest_plan_fills_in_where_the_doctor_saw_nothing(cast, stack):
    examine(stack, providers=[provider("hashicorp/aws", "5.9.0")])
    plan_with(stack, providers={"registry.opentofu.org/hashicorp/aws": "1.0.0"})
    api, unread = sibling(stack, "api", environment=cast.dev), sibling(stack, "unread")
    plan_with(api, providers={"registry.terraform.io/hashicorp/aws": "4.0.0"})
    plan_with(api, "1.9.1", providers={"registry.terraform.io/hashicorp/aws": "5.100.0"})
    examine(unread, files=[])
    plan_with(unread, providers={"registry.opentofu.org/hashicorp/aws": "5.100.0"})
    old = sibling(stack, "old", archived_at=timezone.now())
    examine(old, providers=[provider("hashicorp/aws", "6.0.0")])
    new = sibling(stack, "new")

    behind = ("5.9.0", "behind", "web")
    assert versions("hashicorp/aws") == [("5.100.0", "newest", "api", "unread"), behind]
    assert versions("hashicorp/aws", only="behind") == [behind]
    assert versions("OpenTofu", environment="dev") == [("1.9.1", "behind", "api")]
    assert versions_across(Stack.objects.all()).unseen == [new]


def test_unpinned_uses_are_told_from_pinned_and_unknown_ones(stack):
    git = "git::https://example.com/mods.git"
    examine(
        stack,
        required=[">= 1.5"],
        providers=[provider("a/loose", constraint="~> 5.0"), provider("a/exact", "", "= 2.1.0")],
        modules=[module(f"{git}?ref=main"), module("a/vpc/aws", "~> 3.0", "3.4.0"), module("./x")],
    )
    examine(sibling(stack, "api"), required=["~> 1.11.0"], modules=[module(f"{git}?ref=v1.0.0")])
    plan_with(sibling(stack, "planned"), modules={"module.vpc": "1.0.0"})

    found = versions_across(Stack.objects.all()).components
    assert {each.name: each.unpinned for each in found} == {
        "OpenTofu": {stack},
        "a/exact": set(),
        "a/loose": {stack},
        "a/vpc/aws": set(),
        "example.com/mods": {stack},
        "module.vpc (source not known)": set(),
    }
    assert versions("example.com/mods", only="unpinned") == [("main", "not_compared", "web")]
    assert versions("module.vpc (source not known)") == [("1.0.0", "not_compared", "planned")]


def test_exact_matches_come_first_and_the_owner_before_a_reader(stack):
    stock(stack, held("aws_vpc.other", "vpc-12"), held("data.aws_vpc.main", "vpc-1"))
    stock(sibling(stack, "net"), held("aws_vpc_endpoint.s3", "e"), held("aws_vpc.main", "vpc-1"))

    assert search("VPC-1") == [
        ("net", "aws_vpc.main", "exact"),
        ("web", "data.aws_vpc.main", "exact"),
        ("web", "aws_vpc.other", "part"),
    ]
    assert [hit[2] for hit in search("aws_vpc")] == ["type", "type", "type", "part"]
    assert search("main data") == [("web", "data.aws_vpc.main", "part")]
    assert search("%") == search("vpc_1") == search("\\") == search(" ") == []


@pytest.mark.parametrize(
    "pasted", [ROLE, f' "{ROLE}",\r\n', f"\ufeff{ROLE[:20]} \n{ROLE[20:]}\u00a0", " deploy\t"]
)
def test_a_pasted_arn_or_id_finds_its_resource(stack, pasted):
    stock(stack, held("aws_iam_role.ci", "deploy", arn=ROLE))
    assert search(pasted) == [("web", "aws_iam_role.ci", "exact")]


def test_an_arn_finds_an_id_at_its_end_unless_the_resource_has_another_arn(stack):
    namesake = held("aws_iam_role.namesake", "deploy", arn=ROLE.replace("1", "2"))
    stock(stack, held("aws_iam_role.ci", "deploy"), namesake)
    assert search(ROLE) == [("web", "aws_iam_role.ci", "tail")]


def test_only_an_object_that_two_stacks_manage_is_pointed_out(stack):
    secret = "made-up-secret-93ab71"
    common = [
        held("aws_s3_bucket.x", "logs"),
        held("random_password.x", "none"),
        held("aws_ssm_parameter.x", secret, arn=f"arn:{secret}"),
    ]
    stock(stack, *common, held("aws_iam_role.x", "deploy", arn=ROLE), secrets=[secret])
    namesake = held("aws_iam_role.x", "deploy", arn=ROLE.replace("1", "2"))
    stock(sibling(stack, "api"), *common, namesake, secrets=[secret])
    stock(sibling(stack, "acl"), held("aws_s3_bucket_acl.x", "logs"))

    assert [hit for hit in search(".x") if hit[3:]] == [
        ("web", "aws_s3_bucket.x", "part", "api"),
        ("api", "aws_s3_bucket.x", "part", "web"),
    ]
    assert search(secret) == []
