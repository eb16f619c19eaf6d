import base64
import hashlib
import html
import json
from urllib.parse import quote, quote_plus

import pytest

from iacportal.tf.masking.secrets import Scrubber

SECRET = 'p@ss "wörd" <&>\\/\x01+1'


def injected(*values):
    scrubber = Scrubber()
    scrubber.inject(values)
    return scrubber


@pytest.mark.parametrize(
    "spelling",
    [
        SECRET,
        json.dumps(SECRET)[1:-1],
        'p@ss \\"wörd\\" \\u003c\\u0026\\u003e\\\\/\\u0001+1',
        'p@ss \\"wörd\\" <&>\\\\/\\x01+1',
        quote(SECRET, safe=""),
        quote_plus(SECRET),
        html.escape(SECRET),
        base64.b64encode(SECRET.encode()).decode(),
    ],
)
def test_a_secret_is_found_in_any_spelling(spelling):
    assert Scrubber([SECRET]).text(f"a {spelling} z") == "a (sensitive) z"


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_is_found_inside_longer_base64(user):
    header = base64.b64encode(f"{user}:a-long-secret-token!".encode()).decode()
    before, after = Scrubber(["a-long-secret-token"]).text(header).split("(sensitive)")
    assert len(before + after) <= 11


def test_overlapping_secrets_leave_nothing_of_either():
    assert Scrubber(["abcdefgh", "efghijkl"]).text("-abcdefghijkl-") == "-(sensitive)-"


def test_the_lines_of_a_key_are_secret_but_not_its_frame():
    scrubber = Scrubber(["-----BEGIN KEY-----\r\nMIIEvQIBADAN\r\n-----END KEY-----\r\n"])
    assert scrubber.text("-----BEGIN KEY----- MIIEvQIBADAN") == "-----BEGIN KEY----- (sensitive)"


def test_everyday_marked_values_are_left_alone():
    text = "admin true 80 us-east-1 default"
    assert Scrubber([*text.split(), "", "      "]).text(text) == text


def test_a_short_declared_secret_is_scrubbed_as_a_word():
    scrubber = injected("admin", "x1y2", "true", "1")
    assert scrubber.text("admin:x1y2 administrator true 1") == (
        "(sensitive):(sensitive) administrator true 1"
    )


@pytest.mark.parametrize(
    "value",
    [
        '{ user = "admin", pass = "inner-secret" }',
        '{"a": ["inner-secret"]}',
        "[default]\nkey = inner-secret\n",
        "postgres://admin:inner-secret@db/app",
    ],
)
def test_the_parts_of_a_declared_secret_are_secret(value):
    assert injected(value).text("admin inner-secret") == "admin (sensitive)"


def test_values_are_scrubbed_in_keys_and_numbers_too():
    scrubbed = Scrubber(["secret-key", "48151623"]).value({"secret-key": [48151623, 7, None]})
    assert scrubbed == {"(sensitive)": ["(sensitive)", 7, None]}


def test_a_secret_cut_into_pieces_is_found():
    pieces = Scrubber(["correct horse"]).pieces(["a corr", "", "ect horse b", "correct", "horse"])
    assert pieces == ["a (sensitive)", "", "(sensitive) b", "(sensitive)", "(sensitive)"]


def test_thousands_of_secrets_are_found_in_megabytes():
    secrets = [hashlib.sha256(bytes(number)).hexdigest() for number in range(3000)]
    filler = "nothing to see here " * 80
    scrubbed = Scrubber(secrets).text(filler.join(secrets))
    assert scrubbed == filler.join(["(sensitive)"] * 3000)


@pytest.mark.parametrize("algorithm", ["md5", "sha1", "sha256", "sha512"])
@pytest.mark.parametrize("secret", [SECRET, "42"])
def test_the_hash_of_a_secret_is_hidden_and_other_hashes_are_not(algorithm, secret):
    def hashes(text):
        digest = hashlib.new(algorithm, text.encode()).digest()
        return f"id:{digest.hex()} {digest.hex().upper()} a/{base64.b64encode(digest).decode()}"

    learner = Scrubber(["an-earlier-secret"])
    assert learner.text(hashes(secret)) == hashes(secret)
    learner.add([secret])
    for scrubber in (
        learner,
        injected(secret),
        Scrubber([base64.b64encode(secret.encode()).decode()]),
    ):
        assert scrubber.text(hashes(secret)) == "id:(sensitive) (sensitive) a/(sensitive)"


@pytest.mark.parametrize("start", [999_980, 999_990, 999_999, 1_000_000, 1_000_001, 1_999_995])
def test_a_secret_is_found_anywhere_in_a_very_long_text(start):
    secret, before, after = "made-up-7c1d9e42b6", "é" * start, " and more" * 10
    assert Scrubber([secret]).spans(before + secret + after) == [(start, start + len(secret))]
