"""The settings of an S3 bucket that have resources of their own, in other shapes."""

from collections.abc import Iterator

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.review.attachments.links import (
    Claims,
    Link,
    Values,
    blocks,
    entry,
    first_at,
    picked,
    value,
    values_at,
)
from iacportal.tf.review.changes import member

_CORS = "allowed_headers allowed_methods allowed_origins expose_headers max_age_seconds"


def _versioning(child: Values, _: object) -> list[Json]:
    given = picked(first_at(child, "versioning_configuration"), "enabled=status mfa_delete")
    return [{name: status == "Enabled" for name, status in given.items()}]


def _encryption(child: Values, _: object) -> list[Json]:
    fields = "apply_server_side_encryption_by_default bucket_key_enabled"
    return [{"rule": [picked(rule, fields) for rule in values_at(child, "rule")]}]


def _lifecycle(child: Values, _: object) -> list[Json]:
    return [
        {
            "id": member(rule, "id"),
            "enabled": member(rule, "status") == "Enabled",
            "expiration": [picked(each, "days") for each in values_at(rule, "expiration")],
            "transition": [picked(e, "days storage_class") for e in values_at(rule, "transition")],
        }
        for rule in values_at(child, "rule")
    ]


def _replication(child: Values, _: object) -> list[Json]:
    rules = [
        picked(rule, "id status") | {"destination": [picked(rule, "bucket=destination.bucket")]}
        for rule in values_at(child, "rule")
    ]
    return [{"role": child.get("role"), "rules": rules}]


def _grants(child: Values, _: object) -> list[Json]:
    return [
        picked(grant, "id=grantee.id uri=grantee.uri")
        | {"permissions": values_at(grant, "permission")}
        for grant in values_at(child, "access_control_policy.grant")
    ]


def _each_permission(grant: Json) -> list[Json]:
    return [grant | {"permissions": [each]} for each in values_at(grant, "permissions")]


def _links() -> Iterator[Link]:
    website = entry("index_document=index_document.suffix error_document=error_document.key")
    settings: dict[str, tuple[str, Claims]] = {
        "policy": ("policy", value("policy")),
        "versioning": ("versioning", _versioning),
        "logging": ("logging", entry("target_bucket target_prefix")),
        "cors_rule": ("cors_configuration", blocks("cors_rule", _CORS)),
        "lifecycle_rule": ("lifecycle_configuration", _lifecycle),
        "server_side_encryption_configuration": (
            "server_side_encryption_configuration",
            _encryption,
        ),
        "replication_configuration": ("replication_configuration", _replication),
        "object_lock_configuration": ("object_lock_configuration", entry("rule")),
        "acceleration_status": ("accelerate_configuration", value("status")),
        "request_payer": ("request_payment_configuration", value("payer")),
        "website": ("website_configuration", website),
        "acl": ("acl", value("acl")),
        "grant": ("acl", _grants),
    }
    following = {
        "website": "website_domain website_endpoint",
        "object_lock_configuration": "object_lock_enabled",
    }
    for attribute, (child, claims) in settings.items():
        yield Link(
            "aws_s3_bucket",
            attribute,
            f"aws_s3_bucket_{child}",
            "bucket=bucket|id",
            claims,
            is_whole=True,
            follows=following.get(attribute, ""),
            split=_each_permission if attribute == "grant" else None,
        )


LINKS = tuple(_links())
