import pytest

from iacportal.tf.errors import TfError
from iacportal.tf.language.varfiles import (
    Assignment,
    auto_var_files,
    check_hcl_value,
    parse_dotenv,
    parse_tfvars,
    render_tfvars,
)

TFVARS = """# sizes
name  = "a \\"b\\" $${c}" # trailing
ratio = 0.10000000000000000001

zones = [
  "a", # first
]
motd = <<END
hello
END
"""


@pytest.mark.parametrize("text", [TFVARS, "\ufeff" + TFVARS.replace("\n", "\r\n"), TFVARS.strip()])
def test_strings_are_decoded_and_other_values_kept_as_written(text):
    assert parse_tfvars(text) == [
        Assignment("name", 'a "b" ${c}'),
        Assignment("ratio", "0.10000000000000000001", hcl=True),
        Assignment("zones", '[\n  "a", # first\n]', hcl=True),
        Assignment("motd", "hello\n"),
    ]


def test_json_values_stay_literal_as_hcl():
    assert parse_tfvars('{"a": "${x}", "b": ["${x}\\/", 1.10]}') == [
        Assignment("a", "${x}"),
        Assignment("b", '["\\u0024{x}/", 1.10]', hcl=True),
    ]


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (parse_tfvars, 'a = 1\nb = "hunter2\nc = 2\n'),
        (parse_tfvars, "a = 1\nb = hunter2\n"),
        (parse_tfvars, "a = 1\nb = 'hunter2'\n"),
        (parse_tfvars, 'a = 1\nb = "C:\\hunter2"\n'),
        (parse_tfvars, 'a = 1\na = "hunter2"\n'),
        (parse_tfvars, 'a = 1\nb { c = "hunter2" }\n'),
        (parse_tfvars, '{"a": 1,\n"a": "hunter2"}'),
        (parse_tfvars, '{"a": 1,\n"b": hunter2}'),
        (parse_dotenv, '\nB="hunter2\n'),
        (parse_dotenv, "A=1\nhunter2\n"),
        (parse_dotenv, "A=1\nA=hunter2\n"),
        (parse_dotenv, "A=1\nB=\u201chunter2\u201d\n"),
    ],
)
def test_an_error_names_the_line_and_not_the_value(parse, text):
    with pytest.raises(TfError, match=r"[Ll]ine 2\b") as raised:
        parse(text)
    assert "hunter2" not in str(raised.value)


def test_a_dotenv_text_is_read_without_interpolation():
    text = '\ufeff# note\r\nexport A=${HOME} # why\r\n\r\nB="x\r\ny"\r\nC=\r\n'
    assert parse_dotenv(text) == [
        Assignment("A", "${HOME}"),
        Assignment("B", "x\ny"),
        Assignment("C", ""),
    ]


@pytest.mark.parametrize("text", ["1e3", "null", ' { a = ["b"] }\n', "<<E\nx\nE", "[1] # why"])
def test_one_expression_is_a_value(text):
    check_hcl_value(text)
    assert (
        len(parse_tfvars(render_tfvars([Assignment("a", text, hcl=True), Assignment("b", "")])))
        == 2
    )


@pytest.mark.parametrize("text", ["", "1\nb = 2", "[1", "1\nb {}", "word", "# a\n1", "1 /* open"])
def test_anything_else_is_not(text):
    with pytest.raises(TfError):
        check_hcl_value(text)


def test_a_name_cannot_add_an_assignment():
    with pytest.raises(TfError, match="not a variable name"):
        render_tfvars([Assignment("a = 1\nb", "x")])


def test_an_oversized_text_is_refused():
    with pytest.raises(TfError, match="limit"):
        parse_dotenv("A=" + "x" * 2_000_000)


def test_auto_loaded_files_come_in_the_engines_order():
    names = ["b.auto.tfvars", "a.auto.tfvars.json", "prod.tfvars", "terraform.tfvars"]
    assert auto_var_files(names) == ["terraform.tfvars", "a.auto.tfvars.json", "b.auto.tfvars"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('// exported\n{\n  "a": 1\n}\n', "JSON starts on line 2"),
        ('```json\n{"a": 1}\n```\n', "JSON starts on line 2"),
        ("tags = {\n\u00a0\u00a0team = 1\n}\n", "Line 2 holds a no-break"),
        ("a = 1\nrelease = 1.2.3\n", "line 2 looks like a version"),
        ("cidr = 10.0.0.0/16\n", "line 1 looks like a version or an address"),
    ],
)
def test_a_slip_in_copying_or_typing_is_named(text, words):
    with pytest.raises(TfError, match=words):
        parse_tfvars(text)


def test_a_megabyte_of_json_keys_names_the_right_line():
    """At this size, a search or a count of lines for each key takes minutes."""
    keys = "".join(f'"\\u0061{n}": {{"a0": 1}},\n' for n in range(40_000))
    with pytest.raises(TfError, match="Line 40002 sets a1 again, after line 3"):
        parse_tfvars(f'{{\n{keys}"a1": 1}}')


def test_a_megabyte_of_spaces_in_a_dotenv_value_is_kept():
    value = f"a{' ' * 1_000_000}b"
    assert parse_dotenv(f"A={value} # note") == [Assignment("A", value)]
