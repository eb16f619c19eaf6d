"""Plans written out by hand, for shapes that need a cloud provider to occur for real."""

from iacportal.tf.formats import jsontext
from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.review.plan_review import review_plan


def resource(before, after, *, actions=("update",), address="cloud_thing.a", **change):
    kind, name = address.split(".", 1)
    change = {"actions": actions, "before": before, "after": after, **change}
    return {"address": address, "mode": "managed", "type": kind, "name": name, "change": change}


def plan_of(*changes, **fields):
    whole = {"format_version": "1.2", "errored": False, "planned_values": {}, "configuration": {}}
    return parse_plan(jsontext.encode({**whole, "resource_changes": changes, **fields}))


def review_of(*changes, **fields):
    return review_plan(plan_of(*changes, **fields))


def rows_of(before, after, **change):
    return review_of(resource(before, after, **change)).changes[0].rows


def outline(rows):
    """Rows as indented text, the way a page shows them."""
    lines = []
    for row in rows:
        values = " -> ".join(side for side in (row.before, row.after) if side is not None)
        words = [row.sign, row.key, values, row.note and f"# {row.note}"]
        lines.append("  " * row.depth + " ".join(filter(None, words)))
    return lines
