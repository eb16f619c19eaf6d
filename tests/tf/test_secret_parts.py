"""What is inside a sensitive text is secret too, and what the code says openly is not."""

import json

import pytest

from iacportal.tf.formats import jsontext
from iacportal.tf.masking.secrets import Scrubber
from iacportal.tf.review.plan_review import review_plan
from tests.tf.plans import plan_of, resource, review_of


def marking(value, address="cloud_parameter.p"):
    marks = {"before_sensitive": {"value": True}, "after_sensitive": {"value": True}}
    return resource({"value": value}, {"value": value}, actions=["no-op"], address=address, **marks)


@pytest.mark.parametrize(
    ("document", "inner"),
    [
        ("users:\n  - login: inner-value\n    name: bob\n", "inner-value"),
        ("keys:\n  - inner-value\n", "inner-value"),
        ("smtp:\r\n  pass: inner-value  # rotated yearly\r\n", "inner-value"),
        ("smtp: {pass: inner-value, port: 25}", "inner-value"),
        ("a: 1\n---\nb: !!str &x 'inner''value'\nc: *x\n", "inner'value"),
        ('a: "inner\\tvalue"\n', "inner\tvalue"),
        ("db:\n  password: x7q2\n", "x7q2"),
        ("a: >-\n  inner\n  value\n", "inner value"),
        ("a: [inner-value]\nb: {{ not yaml\n: :\n", "inner-value"),
        ('a: |\n  {"b": "inner-value"}\n', "inner-value"),
        ("Server=db;User Id=app;Password=inner-value;", "inner-value"),
        ('Server=db; Pwd = "inner;value"', "inner;value"),
        ("Driver={x};PWD={inner;value}", "inner;value"),
        ("AccountName=a;AccountKey=aW5uZXItdmFsdWU=;EndpointSuffix=b", "aW5uZXItdmFsdWU="),
        ("host=db password=inner-value sslmode=require", "inner-value"),
        ("host=db password='inner \\'value'", "inner 'value"),
        ("cache:6380,password=inner-value,ssl=True", "inner-value"),
        ("jdbc:postgresql://db/app?user=app&password=inner%21value", "inner!value"),
        ("app:inner-value@tcp(db:3306)/app", "inner-value"),
        ("jdbc:oracle:thin:app/inner-value@//db:1521/app", "inner-value"),
        ("db:\n  - url: Server=db;Password=inner-value\n", "inner-value"),
    ],
)
def test_a_copy_of_any_value_in_a_sensitive_text_is_hidden(document, inner):
    copy = resource({"metadata": json.dumps({"copied": [inner]})}, None, actions=["delete"])
    [change] = review_of(marking(document), copy).changes
    assert change.rows[-1].before.strip('"') == "(sensitive)"


def test_where_a_connection_string_leads_is_no_secret():
    scrubber = Scrubber(["Server=db.example.test;Database=orders;Password=inner-value"])
    assert (
        scrubber.text("db.example.test orders inner-value") == "db.example.test orders (sensitive)"
    )


@pytest.mark.parametrize("is_declared", [False, True])
def test_names_stay_readable_when_a_secret_has_the_same_word(is_declared):
    values = {"identifier": "shop", "note": "orders"}
    old = resource(values, None, actions=["delete"], address="cloud_db.orders")
    new = resource(None, values, actions=["create"], address="cloud_db.orders_v2")
    output = {"orders": {"actions": ["create"], "after": "orders"}}
    review = review_of(marking("orders"), old, new, output_changes=output)
    if is_declared:
        scrubber = Scrubber()
        scrubber.inject(["orders"])
        review = review_plan(plan_of(old, new, output_changes=output), scrubber=scrubber)

    assert [(each.address, each.name) for each in (*review.changes, *review.outputs)] == [
        ("cloud_db.orders", "orders"),
        ("cloud_db.orders_v2", "orders_v2"),
        ("output.orders", "orders"),
    ]
    [snippet] = (each.snippet for each in review.findings if each.snippet)
    assert "from = cloud_db.orders\n  to   = cloud_db.orders_v2" in snippet
    assert b'\\"orders\\"' not in jsontext.encode(review)


def test_only_the_names_of_a_known_address_are_spared():
    scrubber = Scrubber(["orders"])
    scrubber.know_addresses(['module.orders["a"].cloud_db.orders'], written_keys=["other"])
    assert scrubber.text('module.orders["orders"].cloud_db.orders: orders.example.test') == (
        'module.orders["(sensitive)"].cloud_db.orders: (sensitive).example.test'
    )


@pytest.mark.parametrize(
    ("marked", "shown"),
    [({"references": ["var.a"]}, '"orders"'), ({"constant_value": "orders"}, "(sensitive)")],
)
def test_a_constant_in_a_plan_is_shown_unless_the_code_also_has_it_marked(marked, shown):
    blocks = [
        {"address": "cloud_parameter.p", "expressions": {"value": marked}},
        {"address": "cloud_thing.a", "expressions": {"team": {"constant_value": "orders"}}},
    ]
    review = review_of(
        marking("orders"),
        resource(None, {"team": "orders"}, actions=["create"]),
        configuration={"root_module": {"resources": blocks}},
    )
    assert review.changes[0].rows[0].after == shown


@pytest.mark.parametrize(
    ("document", "secret"),
    [
        ("postgres://app@server:Made-up-1@db.example.test/app", "Made-up-1"),
        ("postgres://app:Made/up+1@db.example.test/app", "Made/up+1"),
        ("https://made_up_token_0001@db.example.test/app", "made_up_token_0001"),
        ("Server=db.example.test;\nPassword=Made-up-1;Uid=app;", "Made-up-1"),
        ('"admin password": Made-up-1', "Made-up-1"),
    ],
)
def test_less_usual_spellings_give_up_their_secret_too(document, secret):
    assert Scrubber([document]).text(f"{secret} db.example.test") == "(sensitive) db.example.test"
