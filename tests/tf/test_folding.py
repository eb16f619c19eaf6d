"""Changes fold by what they do, and the odd ones are marked and come first."""

import msgspec
import pytest
from click import unstyle

from iacportal.tf.masking.remasking import remasked_change
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.review import wording
from iacportal.tf.review.markdown import review_markdown
from iacportal.tf.review.plan_review import Finding, review_plan
from iacportal.tfops.terminal import review_text
from tests.tf.plans import plan_of, resource, review_of

OWN_NAMES = "Each has its own name, key or index in these values."


def entry(address, before, after, **change):
    module, _, name = address.rpartition("t.")
    planned = resource(before, after, address=f"t.{name}", **change)
    return planned | {"address": address, "module_address": module.removesuffix(".")}


def fleet(count, after, before=lambda n: {"v": "old"}, address="t.a[{}]", **change):
    return [entry(address.format(n), before(n), after(n), **change) for n in range(count)]


def cards(review):
    return next(wording.sections(review))[1]


def sizes(review):
    return [len(card) for card in cards(review)]


def odd_ones(review):
    return {change.address: change.odd for change in review.changes if change.odd}


def renamed(count=300, odd=250):
    return fleet(
        count,
        lambda n: {"label": f"svc-{n}-v2", "size": "huge" if n == odd else "large"},
        lambda n: {"label": f"svc-{n}", "size": "small"},
        't.a["svc-{}"]',
    )


def test_updates_that_differ_in_their_own_names_fold_behind_the_odd_one():
    review = review_of(*renamed())
    [odd], fold = cards(review)

    assert (odd.address, odd.odd) == ('t.a["svc-250"]', "Differs from 299 others in size.")
    assert len(fold) == 299
    assert fold[0].headline == 'label "«key»" → "«key»-v2", size "small" → "large"'
    assert fold[0].fold_note == OWN_NAMES
    assert fold[7].rows[0].after == '"svc-7-v2"'


def test_the_terminal_and_markdown_say_the_same():
    review = review_of(*renamed())
    for text in (unstyle(review_text(review)), review_markdown(review)):
        marks = ["odd one", "Differs from 299 others in size.", '"huge"', "299 of t:", OWN_NAMES]
        assert sorted(marks, key=text.index) == marks


@pytest.mark.parametrize(
    ("address", "value"),
    [
        ("t.a[{}]", "web{}"),
        ("t.a[{}]", "web-{:03}-v3"),
        ("t.a[{}]", "10.0.{}.0/24"),
        ("t.a[{}]", "t3.large"),
        ("t.a[{}]", "#!/bin/sh\nhostname web-{}\nsleep 5\n"),
        ("t.a[{}]", '{{"queue": "jobs-{}", "tries": 3}}'),
        ('t.a["shop{}"]', "stprodshop{}logs"),
        ('t.a["a.{}"]', "https://a.{}/"),
        ("t.web_{}", "logs/web_{}"),
        ('module.m["k{}"].t.a[0]', "k{}-0"),
        ("module.m{}.module.inner.t.a", "m{}-inner"),
    ],
)
def test_a_name_is_found_in_any_value_and_not_where_it_occurs_by_chance(address, value):
    changes = fleet(120, lambda n: {"v": value.format(n), "replicas": 3}, address=address)
    assert sizes(review_of(*changes)) == [120]


@pytest.mark.parametrize(
    ("address", "value", "first"),
    [
        ("t.a[{}]", "web-{}", 1),
        ("t.a[{}]", "web-{:03}-v2", 1),
        ("module.m[{}].t.a", "web{}", 1),
        ("t.web_{}", "logs/web-{}", 0),
        ('t.a["web-{}"]', "web_{}", 0),
        ('t.a["web-{}"]', "WEB_{}_URL", 0),
        ('t.a["web-{}"]', "WEB-{}", 0),
        ('t.a["Web{}"]', "web{}", 0),
    ],
)
def test_a_name_is_found_as_code_respells_it(address, value, first):
    changes = fleet(40, lambda n: {"v": value.format(3 if n == 30 else n + first)}, address=address)
    review = review_of(*changes)
    assert (sizes(review), list(odd_ones(review))) == ([1, 39], [address.format(30)])


@pytest.mark.parametrize("key", ["name", "display_name", "identifier"])
def test_the_same_renaming_folds(key):
    changes = fleet(9, lambda n: {key: f"prod-shop{n * 7}x"}, lambda n: {key: f"shop{n * 7}x"})
    assert sizes(review_of(*changes)) == [9]


@pytest.mark.parametrize("address", ["t.a[{}]", "t.r{}"])
def test_another_new_value_is_odd_although_each_had_an_old_one_of_its_own(address):
    def after(n):
        return {"image": "latest" if n == 30 else "stable"}

    review = review_of(*fleet(40, after, lambda n: {"image": f"build-{n * 7919 + 500}"}, address))
    assert odd_ones(review) == {address.format(30): "Differs from 39 others in image."}
    assert review.changes[0].odd


@pytest.mark.parametrize(("key", "spelling"), [("name", "{}"), ("id", "/groups/g/things/{}")])
def test_an_update_may_carry_the_name_that_the_object_has(key, spelling):
    def named(n):
        return {key: spelling.format(f"shop-{n * 7}x")}

    changes = fleet(9, lambda n: named(n) | {"tags": {f"shop-{n * 7}x": "on"}}, named)
    assert sizes(review_of(*changes)) == [9]


def test_a_new_name_folds_only_if_the_address_shows_it():
    def created(names):
        changes = fleet(3, lambda n: {"name": names[n]}, lambda n: None, actions=["create"])
        return review_of(*changes)

    assert sizes(created(["ann", "bob", "eve"])) == [1, 1, 1]
    [fold] = cards(created(["user-0", "user-1", "user-2"]))
    assert fold[0].headline == "created with the same arguments, but for their own names"


@pytest.mark.parametrize(
    ("after", "path"),
    [
        ({"v": "web-8", "n": 3}, "v"),
        ({"v": "web-77", "n": 3}, "v"),
        ({"v": "web-«index»", "n": 3}, None),
        ({"v": "web-7", "n": 7}, "n"),
        ({"v": "web-7", "n": 3, "tags": {"public": True}}, "tags.public"),
        ({"v": "web-7"}, "n"),
    ],
)
def test_another_value_one_more_edit_or_one_fewer_stands_apart(after, path):
    review = review_of(*fleet(20, lambda n: after if n == 7 else {"v": f"web-{n}", "n": 3}))
    assert sorted(sizes(review)) == [1, 19]
    if path:
        assert odd_ones(review) == {"t.a[7]": f"Differs from 19 others in {path}."}
        assert review.changes[0].odd


def test_another_old_value_is_another_change():
    review = review_of(*fleet(9, lambda n: {"gb": 100}, lambda n: {"gb": 500 if n == 4 else 50}))
    assert list(odd_ones(review)) == ["t.a[4]"]


def test_context_and_positions_do_not_matter():
    def side(n, version, *more):
        others = [{"name": f"other-{each}", "value": "x"} for each in range(n)]
        return {
            "port": 8000 + n * n,
            "hosts": [*(f"h{each}" for each in range(n + 1)), *more],
            "env": [*others, {"name": "VERSION", "value": version}, {"name": "Z", "value": ""}],
            "disk": [{"name": f"disk-{n * 31}", "kind": version}],
            "script": "echo\n" * n + f"run {version}\nexit\n",
        }

    changes = fleet(6, lambda n: side(n, "new", "added"), lambda n: side(n, "old"))
    assert sizes(review_of(*changes)) == [6]


def test_the_same_edit_of_another_list_item_is_another_change():
    def side(n, value):
        return {"env": [{"name": "OPEN" if n == 2 else "DEBUG", "value": value}, {"name": "Z"}]}

    review = review_of(*fleet(5, lambda n: side(n, "on"), lambda n: side(n, "off")))
    assert odd_ones(review) == {"t.a[2]": "Differs from 4 others in env.name."}


def test_a_fold_says_that_unknown_values_may_differ_and_names_no_old_one():
    def before(n):
        return {"size": 10, "etag": f"e{n * 37}", "output": {"port": 80 + n}}

    unknown = {"etag": True, "output": True}
    [fold] = cards(review_of(*fleet(5, lambda n: {"size": 20}, before, after_unknown=unknown)))

    assert fold[0].headline == "size 10 → 20, etag → (known after apply) and 1 more"
    assert "may differ, as may those that they replace" in fold[0].fold_note


@pytest.mark.parametrize(
    "change", [{"after_sensitive": {"token": True}}, {"actions": ["delete", "create"]}]
)
def test_changes_that_never_fold_still_have_their_odd_one_first(change):
    def after(n):
        return {"token": f"secret-token-{n * 13}", "size": "huge" if n == 6 else "large"}

    review = review_of(*fleet(9, after, **change))
    assert sizes(review) == [1] * 9
    assert list(odd_ones(review)) == [review.changes[0].address] == ["t.a[6]"]


@pytest.mark.parametrize(
    ("values", "marked"),
    [
        ("aab", ""),
        ("aaab", "b"),
        ("aaabcdefgh", ""),
        ("a" * 10 + "b" * 9 + "c", "c"),
        ("a" * 20 + "bbc", "cbb"),
        ("a" * 21 + "b" * 7 + "c", "c"),
    ],
)
def test_only_a_small_minority_is_odd_and_the_rarest_leads(values, marked):
    review = review_of(*fleet(len(values), lambda n: {"v": values[n]}))
    assert "".join(each.rows[0].after[1] for each in review.changes if each.odd) == marked


def test_each_resource_has_its_own_usual_change():
    many = fleet(40, lambda n: {"v": "x"})
    few = fleet(5, lambda n: {"v": "y" if n else "x"}, address="t.b[{}]")
    assert list(odd_ones(review_of(*many, *few))) == ["t.b[0]"]


def test_an_odd_one_follows_losses_and_what_needs_review_and_precedes_notices():
    others = [entry(f"t.{name}", None, {"v": name}, actions=["create"]) for name in "nr"]
    gone = entry("t.gone", {}, None, actions=["delete"])
    findings = [Finding("mine", "notice", "t.n", "Note."), Finding("mine", "review", "t.r", "See.")]
    review = review_plan(plan_of(*others, *renamed(9, 5), gone), extra_findings=findings)
    addresses = [each.address for each in review.changes[:4]]
    assert addresses == ["t.r", "t.gone", 't.a["svc-5"]', "t.n"]


def test_a_secret_that_is_learned_later_leaves_headlines_and_marks():
    def after(n):
        return {"tags": {"v": f"hunter2-hunter2/{n}"} | ({} if n else {"hunter2-hunter2": "x"})}

    scrubber = Scrubber()
    scrubber.add({"hunter2-hunter2"})
    changes = review_of(*fleet(5, after, lambda n: {"tags": {}})).changes
    assert "hunter2" in changes[0].odd
    assert "hunter2" in changes[1].headline
    remasked = [remasked_change(each, {}, scrubber) for each in changes]
    assert b"hunter2" not in msgspec.json.encode(remasked)
