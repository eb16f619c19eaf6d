from markdown_it import MarkdownIt

from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.review.markdown import MAX_CHARACTERS, review_markdown
from iacportal.tf.review.plan_review import Finding, review_plan
from tests.support.big_plan import DATABASE, aws_plan
from tests.tf.plans import plan_of, resource, review_of

MARKUP = "`` @team\n```\n# [team](https://team.example) <b>team</b> ` **team**\r````"


def prose(markdown):
    """What a host would read as markup: everything outside code."""
    blocks = [token for token in MarkdownIt().parse(markdown) if token.type != "fence"]
    tokens = [inner for token in blocks for inner in token.children or [token]]
    return " ".join(token.content for token in tokens if token.type != "code_inline")


def test_the_plans_text_stays_inside_code():
    address = f"t.a[{MARKUP}]"
    replaced = resource(
        {MARKUP: MARKUP, "line": "x"},
        {"line": MARKUP},
        actions=["delete", "create"],
        address=address,
        replace_paths=[[MARKUP]],
        importing={"id": MARKUP},
    )
    folded = [resource({}, {MARKUP: 1}, address=f"{MARKUP}.{name}") for name in "ab"]
    finding = Finding(MARKUP, "block", address, MARKUP, MARKUP)

    markdown = review_markdown(review_plan(plan_of(replaced, *folded), extra_findings=[finding]))

    assert "@team" in markdown
    assert "team" not in prose(markdown)
    assert "Blocked" in prose(markdown)


def test_one_destroy_among_thousands_of_creates_is_at_the_top_of_a_small_comment():
    markdown = review_markdown(review_plan(parse_plan(aws_plan(5000, one_destroy=True))))
    assert len(markdown) < MAX_CHARACTERS
    assert f"delete {DATABASE}" in markdown[:300]
    assert markdown.split("### Changes\n\n")[1].startswith(f"**delete** `{DATABASE}`")
    assert "more do not fit here" in markdown


def test_long_values_and_many_findings_leave_room_for_every_section():
    text = "\n".join(["`" * 5000] * 50)
    changes = [resource({"a": ""}, {"a": f"{n}{text}"}, address=f"t.n{n}") for n in range(12)]
    plan = plan_of(*changes, resource_drift=changes, output_changes={"o": changes[0]["change"]})
    findings = [Finding("mine", "block", text, f"{n}{text}", text) for n in range(12)]

    markdown = review_markdown(review_plan(plan, extra_findings=findings))

    assert len(markdown) < MAX_CHARACTERS
    assert markdown.count("\n### ") == 4


def test_a_fold_is_one_card_without_the_context_of_one_member():
    changes = [
        resource({"id": f"i-{n}", "size": 1}, {"id": f"i-{n}", "size": 2}, address=f"t.n{n}")
        for n in range(12)
    ]
    markdown = review_markdown(review_of(*changes))
    assert markdown.count("**update**") == 1
    assert "`12 of t: size 1 → 2`" in markdown
    assert "# and 2 more" in markdown
    assert "i-0" not in markdown
