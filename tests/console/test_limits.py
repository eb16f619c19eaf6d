import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from apps.core.actor import SERVER_SHELL
from apps.core.errors import Invalid
from apps.credentials.services import module_credential_set
from apps.policies.policy import options_of
from apps.policies.services import options_set
from apps.stacks.services.repositories import repository_save
from iacportal.tf.policy.rules import RuleOptions
from tests.support.runs import as_user, words

MB = 2**20


def declaring(client, path, size):
    content_type = "multipart/form-data; boundary=x"
    return client.generic("POST", path, b"x", content_type, CONTENT_LENGTH=str(size))


@pytest.mark.parametrize(
    ("path", "size", "limit"),
    [
        ("/accounts/login/", 5 * MB // 2 + 1, "2.5 MB"),
        ("/no/such/page/", 3 * MB, "2.5 MB"),
        ("/api/v1/stacks", 3 * MB, "2.5 MB"),
        ("/webhooks/git/1/", 25 * MB + 1, "25 MB"),
    ],
)
def test_a_body_past_its_limit_is_refused_unread(cast, path, size, limit):
    for client in (Client(enforce_csrf_checks=True), as_user(cast.admin)):
        response = declaring(client, path, size)
        assert f"larger than the limit of {limit}" in words(response, 413)
        assert not response.wsgi_request._read_started


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/uploads/", 302),
        ("/stacks/web/state/adopt-file/", 302),
        ("/api/v1/uploads", 401),
        ("/api/v1/stacks/web/operations/adopt-file", 401),
        ("/state/web", 401),
    ],
)
def test_a_large_file_is_not_read_for_a_stranger(stack, path, status):
    response = declaring(Client(enforce_csrf_checks=True), path, 10 * MB)
    assert response.status_code == status
    assert not response.wsgi_request._read_started


def test_a_file_sent_to_the_sign_in_page_never_reaches_the_disk(db, settings, tmp_path):
    settings.FILE_UPLOAD_TEMP_DIR = tmp_path / "spooling here would fail"
    for size, status in ((5 * MB // 2 - 1000, 403), (5 * MB // 2 + 1, 413)):
        client = Client(enforce_csrf_checks=True)
        client.get("/accounts/login/")
        file = SimpleUploadedFile("large", b"x" * size)
        assert client.post("/accounts/login/", {"file": file}).status_code == status


def test_too_many_fields_or_files_are_named(cast):
    files = [SimpleUploadedFile(f"{number}.rego", b"x") for number in range(101)]
    stranger, viewer = Client(), as_user(cast.viewer)
    for response, named in (
        (stranger.post("/accounts/login/", {"username": ["a"] * 1001}), "1,000 fields"),
        (stranger.post("/accounts/login/", {"files": files}), "100 files"),
        (viewer.get("/stacks/?" + "q=&" * 1001), "1,000 fields"),
    ):
        assert f"more than {named}" in words(response, 400)


def test_the_text_beside_a_large_file_has_the_limit_of_any_form(cast):
    response = as_user(cast.viewer).post("/uploads/", {"note": "x" * 3 * MB})
    assert "larger than the limit of 2.5 MB" in words(response, 413)


@pytest.mark.parametrize("field", ["token", "ssh_key", "known_hosts"])
def test_a_git_credential_has_a_limit(stack, field):
    given = {"actor": SERVER_SHELL, field: "x" * 20_001}
    for save in (
        lambda: repository_save(name="other", url="https://git.example.com/other", **given),
        lambda: module_credential_set(stack=stack, host="git.example.com", **given),
    ):
        with pytest.raises(Invalid, match="at most 20000 characters") as refusal:
            save()
        assert refusal.value.field == field


def test_rule_options_have_limits(cast):
    def require(*tags):
        options_set(
            actor=SERVER_SHELL, environment=cast.prod, options=RuleOptions(required_tags=tags)
        )

    most = [f"{number:0200}" for number in range(1000)]
    require(*most)
    with pytest.raises(Invalid, match="at most 1000 entries"):
        require(*most, "owner")
    with pytest.raises(Invalid, match="at most 200 characters"):
        require("x" * 201)
    assert list(options_of(cast.prod).required_tags) == most
