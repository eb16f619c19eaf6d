import pytest

from apps.pipelines.worker.scanning import scan_execute
from tests.support.net import free_port
from tests.support.repos import Repo

TOKEN = "made-up-token-value"
RESOURCE = 'resource "terraform_data" "this" {}\n'


def test_an_environment_changes_only_in_what_is_named(api):
    made = api("POST /environments", slug="qa", required_approvals=3, is_production=True)
    changed = api("PATCH /environments/qa", plan_lifetime_hours=5)
    assert changed == made | {"plan_lifetime_hours": 5} == api("GET /environments/qa")
    assert "required_approvals" in api.refused(422, "PATCH /environments/qa", required_approvals=0)
    assert api.column("slug", "/environments?is_production=true") == ["prod", "qa"]


def test_a_repositorys_token_is_kept_unseen_and_never_follows_it_to_another_host(api):
    made = api("POST /repositories", name="a", url="https://git.example.com/a", token=TOKEN)
    change = f"PATCH /repositories/{made['id']}"
    assert made["credential"] == "HTTPS token"
    assert api(change, name="b") == made | {"name": "b"}
    assert api.column("credential", "/repositories?name=b") == ["HTTPS token"]
    assert api(change, url="https://other.example.com/a")["credential"] == "none"
    assert api(change, token=TOKEN)["credential"] == "HTTPS token"
    assert api(change, token="")["credential"] == "none"
    api.refused(422, change, url=f"https://me:{TOKEN}@git.example.com/a")
    api.refused(422, change, url="git@git.example.com:a.git", ssh_key=TOKEN)
    api.refused(422, change, token=[TOKEN])
    assert api.never_saw(TOKEN)


@pytest.fixture
def scan(api, tmp_path):
    repo = Repo(tmp_path / "infra")
    repo.commit(
        {
            "live/prod/network/main.tf": RESOURCE,
            "live/prod/network/prod.tfvars": "size = 3\n",
            "laptop/main.tf": 'terraform {\n  backend "local" {}\n}\n',
        }
    )
    scans = f"/repositories/{api('POST /repositories', name='infra', url=repo.url)['id']}/scans"
    number = api(f"POST {scans}")["id"]
    assert "Wait" in api.refused(409, f"GET /scans/{number}/suggestions")
    scan_execute(number)
    assert api(f"GET {scans}?status=finished") == [api(f"GET /scans/{number}")]
    return f"/scans/{number}"


def test_suggested_stacks_are_added_with_any_corrections(api, scan):
    laptop, network = api(f"GET {scan}/suggestions")
    roots = [{"key": laptop["key"], "slug": "desk"}, {"key": network["key"]}]
    added = api(f"POST {scan}/stacks", roots=roots, environment="dev")
    assert [(s["slug"], s["environment"], s["var_files"], s["state_mode"]) for s in added] == [
        ("desk", "dev", [], "portal"),
        ("network-prod", "prod", ["prod.tfvars"], "auto"),
    ]
    assert api.column("existing", f"{scan}/suggestions") == [["desk"], ["network-prod"]]
    assert api(f"GET {scan}/suggestions?added=false") == []


def test_one_bad_root_adds_no_stack(api, scan):
    laptop, network = ({"key": key} for key in api.column("key", f"{scan}/suggestions"))
    for root, cause in (
        (laptop, "Choose an environment. No stack was added, because of laptop."),
        (laptop | {"environment": "dev", "var_file": "x.tfvars"}, "no var file x.tfvars"),
        ({"key": "other"}, "no suggestion"),
    ):
        assert cause in api.refused(422, f"POST {scan}/stacks", roots=[network, root])
    assert api("GET /stacks") == []


def test_the_systems_checks_say_what_is_wrong_and_how_to_fix_it(api, settings):
    settings.REDIS_URL = f"redis://:{TOKEN}@127.0.0.1:{free_port()}"
    checks = {check["id"]: check for check in api("GET /system/checks")}
    assert checks["broker"]["status"] == "fail"
    assert "Start Redis" in checks["broker"]["signs"][0]["fix"]
    assert api.never_saw(TOKEN)
