"""Updates that destroy data, and their harmless look-alikes."""

import json

import pytest

from iacportal.tf.policy.risk.durations import magnitude
from tests.tf.risk_changes import create, findings, flip, named, replace, rules, update

LIFECYCLE = "aws_s3_bucket_lifecycle_configuration"
FOREVER = "P10675199DT2H48M5.4775807S"

# Each is flagged one way, and quiet the other way.
SHRINKING = [
    ("aws_cloudwatch_log_group", "retention_in_days", 0, 3653),
    ("aws_cloudwatch_log_group", "retention_in_days", 365, 7),
    ("aws_db_instance", "backup_retention_period", 7, 3),
    ("aws_db_instance", "multi_az", True, False),
    ("aws_redshift_cluster", "manual_snapshot_retention_period", -1, 90),
    ("aws_sqs_queue", "message_retention_seconds", 345600, 60),
    ("aws_msk_topic", "configs", '{"retention.ms": "604800000"}', '{"retention.ms": 1000}'),
    ("google_managed_kafka_topic", "configs", {"retention.bytes": "-1"}, {"retention.bytes": "9"}),
    ("azurerm_cosmosdb_account", "backup.tier", "Continuous30Days", "Continuous7Days"),
    ("azurerm_mssql_database", "storage_account_type", "GeoZone", "Zone"),
    ("azurerm_mssql_managed_instance", "storage_account_type", "GRS", "LRS"),
    ("aws_kinesis_stream", "retention_period", 168, 24),
    ("aws_backup_plan", "rule.lifecycle.delete_after", None, 30),
    ("aws_dynamodb_table", "ttl.enabled", False, True),
    ("aws_dynamodb_table", "replica", [{"region_name": "eu-west-1"}], []),
    ("aws_elasticache_replication_group", "num_cache_clusters", 3, 1),
    ("aws_s3_bucket", "lifecycle_rule.expiration.days", 0, 30),
    ("azurerm_cosmosdb_sql_container", "default_ttl", -1, 86400),
    ("azurerm_cosmosdb_sql_container", "analytical_storage_ttl", -1, None),
    ("azurerm_cosmosdb_mongo_collection", "default_ttl_seconds", None, 60),
    (
        "azurerm_cosmosdb_account",
        "geo_location",
        [{"location": "a"}, {"location": "b"}],
        [{"location": "a"}],
    ),
    ("azurerm_log_analytics_workspace", "retention_in_days", 730, 30),
    ("azurerm_servicebus_queue", "default_message_ttl", FOREVER, "P14D"),
    ("azurerm_mssql_database", "long_term_retention_policy.monthly_retention", "P1M", "PT0S"),
    ("azurerm_mssql_database", "long_term_retention_policy.yearly_retention", "P1Y", "P12W"),
    ("azurerm_backup_policy_vm", "retention_yearly", [{"count": 7}], []),
    ("azurerm_storage_account", "account_replication_type", "RAGZRS", "ZRS"),
    ("azurerm_postgresql_flexible_server", "backup_retention_days", 35, 7),
    ("google_bigquery_table", "time_partitioning.expiration_ms", None, 86400000),
    ("google_bigquery_table", "schema", '[{"name": "a"}, {"name": "b"}]', '[{"name": "a"}]'),
    ("google_bigquery_dataset", "default_table_expiration_ms", 0, 3600000),
    ("google_spanner_database", "version_retention_period", "3d", "48h"),
    ("google_pubsub_topic", "message_retention_duration", "86400s", ""),
    ("google_pubsub_subscription", "expiration_policy.ttl", "", "86400s"),
    ("google_secret_manager_secret", "expire_time", "2031-01-01T00:00:00Z", "2030-06-01T00:00:00Z"),
    ("google_logging_project_bucket_config", "retention_days", 400, 30),
    ("google_firestore_field", "ttl_config", [], [{}]),
    ("google_bigtable_gc_policy", "max_age.duration", "168h", "90m"),
    ("google_bigtable_gc_policy", "mode", "INTERSECTION", "UNION"),
    ("google_bigtable_gc_policy", "gc_rules", '{"mode": "intersection"}', '{"mode": "union"}'),
    (
        "aws_s3_bucket_object_lock_configuration",
        "rule.default_retention.mode",
        "COMPLIANCE",
        "GOVERNANCE",
    ),
    ("google_bigtable_table", "column_family", [{"family": "a"}], []),
    ("google_sql_database_instance", "settings.availability_type", "REGIONAL", "ZONAL"),
]


def s3(days, prefix="", tags=None, **more):
    only = {"and": [{"prefix": prefix, "tags": tags}]} if tags else {"prefix": prefix}
    return {"status": "Enabled", "expiration": [{"days": days}], "filter": [only], **more}


def gcs(action="Delete", **condition):
    return {"action": [{"type": action}], "condition": [condition]}


def blobs(days, *prefixes, enabled=True):
    actions = {"base_blob": [{"delete_after_days_since_modification_greater_than": days}]}
    return {"enabled": enabled, "actions": [actions], "filters": [{"prefix_match": prefixes}]}


def images(count, status="any"):
    selection = {"tagStatus": status, "countType": "imageCountMoreThan", "countNumber": count}
    return json.dumps({"rules": [{"selection": selection, "action": {"type": "expire"}}]})


SHRINKING += [
    (LIFECYCLE, "rule", [s3(90)], [s3(30)]),
    (LIFECYCLE, "rule", [s3(30, "logs/old/")], [s3(30, "logs/")]),
    (LIFECYCLE, "rule", [s3(30, "logs/", {"keep": "no"})], [s3(30, "logs/")]),
    (LIFECYCLE, "rule", [s3(30, status="Disabled")], [s3(30)]),
    (LIFECYCLE, "rule", [s3(7, "tmp/")], [s3(365), s3(7, "tmp/")]),
    (LIFECYCLE, "rule.noncurrent_version_expiration.noncurrent_days", 90, 1),
    ("aws_ecr_lifecycle_policy", "policy", images(100), images(10)),
    ("aws_ecr_lifecycle_policy", "policy", images(10, "untagged"), images(10)),
    ("google_storage_bucket", "lifecycle_rule", [gcs("SetStorageClass", age=30)], [gcs(age=30)]),
    (
        "google_storage_bucket",
        "lifecycle_rule",
        [gcs(age=9, with_state="ARCHIVED")],
        [gcs(age=9, with_state="ANY")],
    ),
    ("google_storage_bucket", "lifecycle_rule", [gcs(age=9, num_newer_versions=3)], [gcs(age=9)]),
    ("azurerm_storage_management_policy", "rule", [blobs(-1)], [blobs(0)]),
    ("azurerm_storage_management_policy", "rule", [blobs(30, "a/")], [blobs(30, "a/", "b/")]),
    ("azurerm_storage_management_policy", "rule", [blobs(30, enabled=False)], [blobs(30)]),
]


def backups(copied=None, **days):
    copies = [{"destination_vault_arn": "far", "lifecycle": [{"delete_after": copied}]}]
    rest = {"copy_action": copies if copied else []}
    return [{"rule_name": k, "lifecycle": [{"delete_after": n}], **rest} for k, n in days.items()]


def snapshots(name, interval, unit):
    return [{"name": name, "retain_rule": [{"interval": interval, "interval_unit": unit}]}]


def lock(days=0, years=0):
    return [{"default_retention": [{"days": days, "years": years}]}]


def cleanup(action, **condition):
    return {"action": action, "condition": [condition]}


def newest(count):
    return {"action": "KEEP", "most_recent_versions": [{"keep_count": count}]}


PLAN = ("aws_backup_plan", "rule")
SCHEDULES = ("aws_dlm_lifecycle_policy", "policy_details.schedule")
LOCK = ("aws_s3_bucket_object_lock_configuration", "rule")
CLEANUP = ("google_artifact_registry_repository", "cleanup_policies")
OLD_IMAGES = cleanup("DELETE", older_than="30d")
DDL, ORDERS = ("google_spanner_database", "ddl"), "CREATE TABLE Orders (Id INT64) PRIMARY KEY (Id)"
EXPIRING = "ROW DELETION POLICY (OLDER_THAN(Made, INTERVAL 30 DAY))"
IMMUTABLE = ("azurerm_storage_container_immutability_policy", "immutability_period_in_days")

SHRINKING += [
    (*PLAN, backups(daily=35), backups(nightly=7)),
    (*PLAN, backups(daily=35, monthly=365), backups(nightly=7, monthly=365)),
    (*PLAN, backups(daily=35, monthly=365), backups(day=35, month=90)),
    (*PLAN, backups(daily=35, yearly=2555), backups(daily=35)),
    (*PLAN, backups(90, daily=35), backups(7, nightly=35)),
    (*SCHEDULES, snapshots("a", 12, "MONTHS"), snapshots("b", 30, "DAYS")),
    (*LOCK, lock(years=1), lock(days=30)),
    (*LOCK, lock(days=30), []),
    (*IMMUTABLE, 365, 30),
    (*DDL, [ORDERS], [ORDERS, "ALTER TABLE Orders DROP COLUMN Note"]),
    (*DDL, [ORDERS], [ORDERS, f"ALTER TABLE Orders ADD {EXPIRING}"]),
    (*DDL, ["DROP TABLE Old"], ["DROP TABLE Old", "drop table Orders"]),
    ("confluent_kafka_topic", "config", {"retention.ms": "-1"}, {"retention.ms": "1000"}),
    (
        "aws_opensearchserverless_lifecycle_policy",
        "policy",
        json.dumps({"Rules": [{"Resource": ["index/a"], "NoMinIndexRetention": True}]}),
        json.dumps({"Rules": [{"Resource": ["index/a"], "MinIndexRetention": "30d"}]}),
    ),
    ("azurerm_storage_account", "immutability_policy.period_since_creation_in_days", 365, 30),
    ("aws_backup_vault_lock_configuration", "min_retention_days", 30, None),
    ("google_backup_dr_backup_vault", "backup_minimum_enforced_retention_duration", "9s", "1s"),
    ("google_gke_backup_backup_plan", "retention_policy.backup_delete_lock_days", 30, 0),
    (
        "google_backup_dr_backup_plan",
        "backup_rules",
        [{"rule_id": "a", "backup_retention_days": 30}],
        [{"rule_id": "b", "backup_retention_days": 7}],
    ),
    ("azurerm_netapp_snapshot_policy", "daily_schedule", [{"snapshots_to_keep": 7}], []),
    ("azurerm_linux_web_app", "backup.schedule.retention_period_days", 0, 30),
    ("azurerm_mssql_database", "zone_redundant", True, False),
    (*CLEANUP, [OLD_IMAGES, newest(10)], [OLD_IMAGES, newest(2)]),
    (*CLEANUP, [OLD_IMAGES, newest(10)], [OLD_IMAGES]),
    (*CLEANUP, [OLD_IMAGES, cleanup("KEEP", tag_prefixes=["release"])], [OLD_IMAGES]),
    (*CLEANUP, *([OLD_IMAGES, cleanup("KEEP", newer_than=age)] for age in ("90d", "60d"))),
    (LIFECYCLE, "rule.expiration.date", "2031-01-01T00:00:00Z", "2030-01-01T00:00:00Z"),
    (
        "google_storage_bucket",
        "lifecycle_rule",
        [gcs(created_before="2020-01-01")],
        [gcs(created_before="2024-01-01")],
    ),
]


@pytest.mark.parametrize(("kind", "path", "more", "less"), SHRINKING)
def test_keeping_less_needs_review_and_keeping_more_is_quiet(kind, path, more, less):
    found = findings(flip(kind, path, more, less))

    assert [(each.rule, each.level) for each in found] == [("data-loss", "review")]
    assert findings(flip(kind, path, less, more)) == []


@pytest.mark.parametrize(
    "change",
    [
        flip("azurerm_cosmosdb_sql_container", "default_ttl", None, -1),
        flip("azurerm_cosmosdb_account", "geo_location.location", "West Europe", "westeurope"),
        flip("azurerm_storage_account", "account_replication_type", "RAGRS", "GZRS"),
        flip("azurerm_mssql_database", "storage_account_type", "Geo", "GeoZone"),
        flip("google_managed_kafka_topic", "configs", {"segment.ms": "9"}, {"segment.ms": "1"}),
        flip("azurerm_dns_a_record", "ttl", 3600, 60),
        flip("google_spanner_database", "version_retention_period", "1d", "86400s"),
        flip("kubernetes_deployment", "spec.replicas", 5, 2),
        flip(LIFECYCLE, "rule", [s3(7, "a/"), s3(9, "b/")], [s3(9, "b/", id="x"), s3(7, "a/")]),
        flip(LIFECYCLE, "rule", [], [s3(0, transition=[{"days": 30}])]),
        flip(LIFECYCLE, "rule.abort_incomplete_multipart_upload.days_after_initiation", 7, 1),
        flip(*PLAN, backups(daily=7, monthly=365), backups(month=365, day=7)),
        flip(*PLAN, backups(daily=7, monthly=365), backups(monthly=365)),
        flip(*PLAN, backups(daily=35), backups(nightly=35, hourly=1)),
        flip(*PLAN, backups(daily=35), backups(7, daily=35)),
        flip(*LOCK, lock(days=365), lock(years=1)),
        flip(*CLEANUP, [OLD_IMAGES, newest(10)], []),
        flip(*DDL, [], [f"{ORDERS}, {EXPIRING}", "DROP INDEX ByDate"]),
        flip(*DDL, [ORDERS], [ORDERS, "ALTER TABLE Orders DROP ROW DELETION POLICY"]),
        create(IMMUTABLE[0], {IMMUTABLE[1]: 1}),
        create("google_storage_bucket", {"lifecycle_rule": [gcs(age=1)]}),
        create("aws_cloudwatch_log_group", {"retention_in_days": 1}),
        create(LIFECYCLE, {"rule": [s3(1)]}, after_unknown={"bucket": True}),
    ],
    ids=named,
)
def test_a_look_alike_is_quiet(change):
    assert findings(change) == []


@pytest.mark.parametrize(
    ("store", "kind", "after"),
    [
        ("aws_s3_bucket", LIFECYCLE, {"bucket": "files", "rule": [s3(30)]}),
        (
            "aws_ecr_repository",
            "aws_ecr_lifecycle_policy",
            {"repository": "files", "policy": images(5)},
        ),
        (
            "azurerm_storage_account",
            "azurerm_storage_management_policy",
            {"storage_account_id": "/subscriptions/1/storageAccounts/files", "rule": [blobs(30)]},
        ),
        (
            "google_bigtable_table",
            "google_bigtable_gc_policy",
            {"table": "files", "max_version": [{"number": 1}]},
        ),
    ],
)
def test_a_new_lifecycle_needs_review_unless_its_store_is_new_too(store, kind, after):
    assert rules(create(kind, after)) == ["data-loss"]
    assert rules(create(store, {"name": "files"}), create(kind, after)) == []


def test_a_lifecycle_that_moves_to_another_bucket_is_new_to_that_one():
    sides = ({"bucket": name, "rule": [s3(30)]} for name in ("scratch", "invoices"))

    assert rules(replace(LIFECYCLE, *sides)) == ["other-delete", "data-loss"]


def test_a_policy_that_is_replaced_to_keep_less_is_judged_but_a_store_is_simply_lost():
    kind = "azurerm_data_protection_backup_policy_disk"
    month, week = ({"default_retention_duration": each} for each in ("P1M", "P7D"))
    logs = ({"retention_in_days": days} for days in (90, 7))

    assert rules(replace(kind, month, week)) == ["other-delete", "data-loss"]
    assert rules(replace(kind, week, month)) == ["other-delete"]
    assert rules(replace("aws_cloudwatch_log_group", *logs)) == ["critical-delete"]


def test_a_shorter_lock_is_not_said_to_remove_anything():
    (finding,) = findings(flip(*LOCK, lock(years=7), lock(days=30)))

    assert "(from 7 years to 30 days). What it locks can then be overwritten" in finding.message


def test_a_cleanup_starts_to_delete_when_its_dry_run_ends():
    trial = {"cleanup_policies": [{"action": "DELETE"}], "cleanup_policy_dry_run": True}
    kind = "google_artifact_registry_repository"

    assert rules(update(kind, {}, trial)) == []
    assert rules(update(kind, trial, trial | {"cleanup_policy_dry_run": False})) == ["data-loss"]


def test_an_unknown_retention_is_noticed():
    unknown = {"retention_in_days": True}
    change = update("aws_cloudwatch_log_group", {"retention_in_days": 9}, {}, after_unknown=unknown)

    assert rules(change) == ["unknown-value"]


def test_the_limits_are_quoted_unless_they_are_marked():
    sides = ({"retention_in_days": days} for days in (0, 14))
    change = update("aws_cloudwatch_log_group", *sides)
    marked = change | {
        "change": change["change"] | {"after_sensitive": {"retention_in_days": True}}
    }

    assert "(from no limit to 14)" in findings(change)[0].message
    assert "14" not in findings(marked)[0].message


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("1h30m", 5400),
        ("PT1M", 60),
        ("P1M", 2592000),
        ("P1DT1H", 90000),
        ("2 weeks", 1209600),
        ("3.5s", 3.5),
        ("-1", -1),
        ("soon", None),
        ("", None),
    ],
)
def test_a_duration_is_read_with_its_units(text, size):
    assert magnitude(text) == size
