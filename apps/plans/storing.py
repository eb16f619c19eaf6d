"""A review as rows that can be filtered, searched and paged without being decoded."""

from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

import msgspec
from django.db import connection

from apps.core import keys
from apps.core.text import storable
from apps.plans.models import Change, Finding, Reviewed, Upload
from iacportal.tf.review import plan_review as reviews


def change_rows(review: reviews.Review) -> list[Change]:
    rules: dict[str, set[str]] = defaultdict(set)
    for finding in review.findings:
        rules[finding.address].add(finding.rule)
    return [
        *_section_rows(Change.Section.RESOURCE, review.changes, rules),
        *_section_rows(Change.Section.DRIFT, review.drift, rules),
        *_section_rows(Change.Section.OUTPUT, review.outputs, rules),
    ]


def finding_rows(review: reviews.Review) -> list[Finding]:
    addresses = {each.address for each in (*review.changes, *review.drift, *review.outputs)}
    levels = Finding.Level.values
    return [
        Finding(
            rule=finding.rule,
            level=finding.level,
            address=storable(finding.address),
            is_on_change=finding.address in addresses,
            message=storable(finding.message),
            snippet=storable(finding.snippet),
        )
        for finding in sorted(review.findings, key=lambda each: levels.index(each.level))
    ]


def rows_store(*, owner: Reviewed, changes: list[Change], findings: list[Finding]) -> None:
    owner_field = "upload_id" if isinstance(owner, Upload) else "run_id"
    for row in (*changes, *findings):
        setattr(row, owner_field, owner.pk)
    if connection.vendor == "postgresql":
        _copy_in(changes)
    else:
        Change.objects.bulk_create(changes, batch_size=1000)
    Finding.objects.bulk_create(findings, batch_size=1000)


def change_rewrite(row: Change, change: reviews.Change) -> None:
    """For a stored change of which more is hidden now."""
    row.address, row.module = storable(change.address), storable(change.module)
    row.shown_hash, row.search_text = _shown_hash(change), _search_text(change)
    row.diff_json = msgspec.json.encode(change).decode()
    row.save(update_fields=["address", "module", "shown_hash", "search_text", "diff_json"])


def _copy_in(changes: list[Change]) -> None:
    """`bulk_create` quotes each value in Python, which takes as long as the review itself."""
    names = [field.attname for field in Change._meta.concrete_fields if not field.primary_key]
    columns = ", ".join(map(connection.ops.quote_name, names))
    with (
        connection.wrap_database_errors,
        connection.cursor() as cursor,
        cursor.copy(f"COPY {Change._meta.db_table} ({columns}) FROM STDIN") as copy,
    ):
        for row in map(attrgetter(*names), changes):
            copy.write_row(row)


def _section_rows(
    section: Change.Section, changes: list[reviews.Change], rules: dict[str, set[str]]
) -> Iterator[Change]:
    cards: dict[str, int] = {}
    for position, change in enumerate(changes):
        yield Change(
            section=section,
            position=position,
            card=cards.setdefault(change.fold, position) if change.fold else position,
            address=storable(change.address),
            deposed=storable(change.deposed),
            action=change.action,
            imports=change.importing,
            moves=bool(change.previous_address),
            type=storable(change.type),
            module=storable(change.module),
            rules="".join(f"\n{rule}\n" for rule in sorted(rules.get(change.address, ()))),
            shown_hash=_shown_hash(change),
            fingerprint=change.fingerprint,
            search_text=_search_text(change),
            diff_json=msgspec.json.encode(msgspec.structs.replace(change, fingerprint="")).decode(),
        )


def _shown_hash(change: reviews.Change) -> str:
    """Of what the change does. Its findings and its fold also depend on the rest of the plan."""
    effect = change.action, change.create_first, change.previous_address, change.import_id
    return keys.sha256(msgspec.json.encode((effect, change.rows)).decode())


def _search_text(change: reviews.Change) -> str:
    texts = [change.address, change.previous_address, change.import_id]
    texts += [text for row in change.rows for text in (row.key, row.before, row.after) if text]
    return storable("\n".join(texts).casefold())
