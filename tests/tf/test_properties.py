import base64
import hashlib
import json
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from iacportal.tf.formats import jsontext
from iacportal.tf.language.varfiles import Assignment, parse_tfvars, render_tfvars
from iacportal.tf.masking.masks import fingerprint
from iacportal.tf.masking.secrets import Scrubber
from iacportal.tf.review.diff import diff_value
from tests.tf.plans import resource, review_of

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

keys = st.sampled_from(["a", "b", "c", "name", "id"])
scalars = (
    st.booleans()
    | st.sampled_from([0, 1, 2, 10**30, Decimal("1.00000000000000000001"), "", "x", "y"])
    | st.lists(st.sampled_from(["one", "two", "one two", ""]), max_size=9).map("\n".join)
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner | st.none(), max_size=6) | st.dictionaries(keys, inner),
    max_leaves=12,
)


def edited(draw, value):
    if isinstance(value, dict) and draw(st.integers(0, 9)):
        kept = {key: edited(draw, item) for key, item in value.items() if draw(st.integers(0, 5))}
        return kept | draw(st.dictionaries(keys, scalars, max_size=1))
    if isinstance(value, list) and draw(st.integers(0, 9)):
        kept = [edited(draw, item) for item in value if draw(st.integers(0, 5))]
        kept += draw(st.lists(values, max_size=1))
        return draw(st.permutations(kept)) if draw(st.booleans()) else kept
    return value if draw(st.integers(0, 2)) else draw(values)


def as_tree(rows):
    levels = [[]]
    for row in rows:
        del levels[row.depth + 1 :]
        levels[-1].append((row, children := []))
        levels.append(children)
    return levels[0]


def patched(old, row, children):
    """The new value, rebuilt from nothing but the old one and the rows."""
    if row.op in ("same", "move"):
        return old
    if row.after is not None:
        return jsontext.decode_any(row.after.encode())
    if row.kind == "object":
        return patched_object(old if row.op == "update" else {}, children)
    if row.kind == "list":
        return patched_sequence(old if row.op == "update" else [], children)
    return "\n".join(patched_sequence(old.split("\n") if row.op == "update" else [], children))


def patched_object(old, children):
    new = dict(old)
    for row, parts in children:
        if row.op == "remove":
            del new[row.key]
        elif row.op != "skip":
            new[row.key] = patched(old.get(row.key), row, parts)
    return new


def patched_sequence(old, children):
    mentioned = {row.old_index for row, _ in children}
    folded = (item for index, item in enumerate(old) if index not in mentioned)
    new = []
    for row, parts in children:
        if row.op == "skip":
            new.extend(next(folded) for _ in range(row.count))
        elif row.kind == "line" and row.op != "remove":
            new.append(row.after)
        elif row.op != "remove":
            new.append(patched(None if row.old_index is None else old[row.old_index], row, parts))
    assert list(folded) == []
    return new


@seeded
@given(st.data())
def test_applying_the_diff_to_before_gives_after(data):
    before = data.draw(st.dictionaries(keys, values))
    after = {"a": edited(data.draw, before)}

    [(row, children)] = as_tree(diff_value("root", {"a": before}, after, Scrubber()))

    assert fingerprint(patched({"a": before}, row, children)) == fingerprint(after)


def with_secrets(draw, value, secrets):
    """A value with some parts replaced by a secret, and its mask."""
    if not draw(st.integers(0, 3)):
        secret = draw(st.sampled_from(secrets))
        return draw(st.sampled_from([secret, [secret], {"k": secret}])), True
    if isinstance(value, dict):
        pairs = {key: with_secrets(draw, item, secrets) for key, item in value.items()}
        return tuple({key: pair[side] for key, pair in pairs.items()} for side in (0, 1))
    if isinstance(value, list):
        pairs = [with_secrets(draw, item, secrets) for item in value]
        return tuple([pair[side] for pair in pairs] for side in (0, 1))
    return value, False


@seeded
@given(st.data(), st.lists(st.text('a "\\<&é/%\t', max_size=4), min_size=2, max_size=2))
def test_no_marked_value_survives_masking(data, middles):
    secrets = [f"CANARY{middle}CANARY{number}" for number, middle in enumerate(middles)]
    sides = []
    for secret in secrets:
        value, mask = with_secrets(data.draw, data.draw(values), secrets)
        copies = [secret, f"a\nb {secret}\n", json.dumps({secret: [secret]}), {secret: 1}]
        copies.append(base64.b64encode(f"x{secret}".encode()).decode())
        copies.append(hashlib.sha1(secret.encode()).hexdigest())
        copy = data.draw(st.sampled_from(copies))
        sides.append(({"v": value, "s": secret, "copy": copy}, {"v": mask, "s": True}))
    (before, before_mask), (after, after_mask) = sides
    marked = resource(before, after, before_sensitive=before_mask, after_sensitive=after_mask)
    unmarked = resource(
        {"copy": before["copy"]},
        {"copy": after["copy"]},
        address=f"cloud_thing.b[{json.dumps(secrets[0])}]",
        replace_paths=[["copy", secrets[1]]],
        importing={"id": secrets[1]},
    )

    stored = jsontext.encode(review_of(marked, unmarked, resource_drift=[marked, unmarked]))

    assert b"CANARY" not in stored
    assert base64.b64encode(b"xCANARY")[2:8] not in stored
    assert not any(hashlib.sha1(each.encode()).hexdigest() in stored.decode() for each in secrets)


@seeded
@given(st.text() | st.text('$%{}"\\\n\ru0'))
def test_any_text_survives_a_var_file(text):
    assignments = [Assignment("a", text), Assignment("b", "[1]", hcl=True)]
    assert parse_tfvars(render_tfvars(assignments)) == assignments
