"""`tfops remote` on a laptop, against a portal with real engines."""

import os
import signal
import threading
from contextlib import contextmanager
from itertools import count

import pytest
import requests

from apps.runs.models import Run, UploadedCode
from apps.stacks.models import SensitiveInputs
from iacportal.code_upload import Entry, pack
from iacportal.tfops.cli import run as run_tfops
from iacportal.tfops.remote import outputs
from iacportal.tools import find_engine
from tests.support import hcl, units
from tests.support.portal import eventually
from tests.support.portal_in_process import PortalInProcess
from tests.support.repos import Repo
from tests.tfops.project import Answer, Project, answer_of

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("remote")]

OUTPUTS = r"""
output "text" { value = "a \"b\" \\ \t é 日本 <&> $${x} \u0007 \u00a0" }
output "lines" { value = "one\n  EOT\n\nthree\n" }
output "number" { value = 0.00000012345678901234567890123 }
output "big" { value = 123456789012345678901234567890 }
output "yes" { value = true }
output "Upper" { value = toset(["b", "a"]) }
output "nested" {
  value = {
    list    = tolist([{ a = tomap({ "k y" = 1.5, B = -2 }) }])
    tuple   = [1, "x\ny", tolist([]), [], {}, tomap({}), toset([1])]
    nothing = [null, tostring(null), tonumber(null), tobool(null)]
    typed   = [for each in [[toset(["a"])], { a = 1 }, tolist([toset([1])])] : false ? each : null]
  }
}
output "password" {
  value     = "made-up-password-77"
  sensitive = true
}
"""
_NAMES = (f"stack-{n}" for n in count())


@pytest.fixture(scope="module")
def portal(tmp_path_factory, django_db_blocker):
    folder = tmp_path_factory.mktemp("remote")
    with PortalInProcess.migrated(folder).running(django_db_blocker) as portal:
        yield portal


class Laptop(Project):
    """With a clone of a new stack's repository, and no engine."""

    def __init__(self, home, portal, files, **settings):
        super().__init__(home, None)
        self.portal, self.origin = portal, Repo(home / "infra")
        self.origin.commit(files)
        self.stack = portal.add_stack(next(_NAMES), self.origin, **settings)
        self.origin.git("clone", "--quiet", ".", str(self.folder))
        self.env |= {"PATH": os.defpath, **credentials(portal, portal.requester)}

    @contextmanager
    def planning(self, *flags):
        """Gives the process once its run is queued."""
        queued = Run.objects.filter(stack__slug=self.stack, status="queued")
        process = self.start("remote", "plan", self.stack, *flags)
        try:
            eventually(lambda: queued.exists() or process.poll() is not None)
            assert queued.exists(), answer_of(process)
            self.run = {"id": queued.get().pk}
            yield process
        finally:
            process.kill()
        assert not UploadedCode.objects.exists()

    def plan(self, *flags):
        with self.planning(*flags) as process:
            self.run = self.portal.settled(self.run)
            return answer_of(process)


def credentials(portal, api):
    token = api.headers["Authorization"].removeprefix("Bearer ")
    return {"IACPORTAL_URL": f"{portal.url}/", "IACPORTAL_TOKEN": token}


def test_the_working_tree_is_planned_with_the_stacks_variables_and_decides_nothing(
    portal, tmp_path
):
    files = {"app/main.tf": hcl.ONE_RESOURCE % "pushed", ".gitignore": "my.tf"}
    laptop = Laptop(tmp_path, portal, files, path="app")
    waiting = portal.plan(laptop.stack)
    laptop.write('module "m" { source = "../ mödule" }\nvariable "key" {}', "app/new.tf")
    laptop.write('variable "x" {\nsensitive = true\ndefault = 1\n}', "app/hidden.tf")
    laptop.write(hcl.ONE_RESOURCE % "mine", " mödule/main.tf")
    laptop.write("not even HCL", "app/my.tf")
    laptop.origin.path.rename(tmp_path / "away")

    answer = laptop.plan("--json").ends(1, "key")
    assert (answer["diagnosis"]["cause"], laptop.run["status"]) == ("missing_variable", "failed")
    assert portal.run(waiting)["status"] == "needs_approval"

    portal.set_variable(laptop.stack, "key", "made-up-secret-31", secret=True)
    portal.admin.ok("PATCH", f"/stacks/{laptop.stack}/settings", before_plan=["./build.sh"])
    laptop.write("#!/bin/sh\necho built > built", "app/build.sh")
    (laptop.folder / "app/build.sh").chmod(0o755)
    laptop.write(hcl.ONE_RESOURCE % '${file("built")} ${var.key}', "app/main.tf")
    laptop.folder /= " mödule"
    answer = laptop.plan("--json").ends(0)

    review = portal.changes_of(laptop.run)
    parts = {key: review[key] for key in ("summary", "changes", "drift", "outputs", "findings")}
    address = {"run": laptop.run["id"], "url": f"{portal.url}/runs/{laptop.run['id']}/"}
    assert answer.reply == {"ok": True, **address, **parts}
    addresses = {each["address"] for each in answer["changes"]}
    assert addresses == {"terraform_data.one", "module.m.terraform_data.one"}
    assert "made-up-secret-31" not in answer.out + answer.err
    assert "== Plan" in answer.err
    assert (laptop.run["uploaded"], laptop.run["digest"]) == (True, None)
    assert (
        portal.requester.call("POST", f"/runs/{answer['run']}/apply", digest="").status_code == 409
    )
    assert SensitiveInputs.objects.get(stack__slug=laptop.stack).names == []
    page = portal.page(f"/runs/{answer['run']}/")
    assert "It is of uploaded code" in page
    assert "Nothing was generated" not in page


def test_a_unit_is_planned_and_a_block_exits_with_2(portal, tmp_path):
    files = {"modules/thing/main.tf": units.MODULE, "live/web/terragrunt.hcl": units.unit()}
    laptop = Laptop(tmp_path, portal, files, path="live/web")
    excluded = 'exclude {\nif = true\nactions = ["apply"]\n}'
    laptop.write(units.unit(inputs='name = "unpushed"', rest=excluded), "live/web/terragrunt.hcl")
    answer = laptop.plan()
    assert answer.code == 2, answer
    for words in ("unpushed", "unit-excluded", f"{portal.url}/runs/{laptop.run['id']}/"):
        assert words in answer.out


def test_an_environments_limit_on_previews_holds(portal, tmp_path):
    portal.admin.ok("POST", "/environments", slug="strict", refuse_external_in_previews=True)
    laptop = Laptop(tmp_path, portal, {"terragrunt.hcl": ""}, environment="strict")
    laptop.env |= credentials(portal, portal.admin)
    laptop.plan("--json").ends(1, "does not allow previews to run programs")


def test_ctrl_c_cancels_the_run(portal, tmp_path):
    laptop = Laptop(tmp_path, portal, {"main.tf": ""}, before_plan=["sleep 600"])
    with laptop.planning() as process:

        def interrupt():
            next(line for line in process.stderr if "Before the plan" in line)
            process.send_signal(signal.SIGINT)

        threading.Thread(target=interrupt, daemon=True).start()
        portal.expect(laptop.run, "canceled")
        assert "is canceled" in process.stderr.read()
        assert process.wait() == 1


def test_a_worker_refuses_what_only_unpacking_shows(portal, tmp_path, settings):
    laptop = Laptop(tmp_path, portal, {"main.tf": ""})
    settings.MAX_UPLOAD_BYTES = 2**20
    url = f"{portal.requester.url}/stacks/{laptop.stack}/uploaded-code"
    archive = pack([Entry("zeros", "file", bytes(2**21))])
    run = requests.post(url, archive, headers=portal.requester.headers, timeout=60).json()
    assert "The largest files are zeros (2 MB)" in portal.expect(run, "failed")["error"]


def test_a_wrong_token_role_stack_or_folder_is_named(portal, tmp_path):
    laptop = Laptop(tmp_path, portal, {"main.tf": ""}, path="app")
    plan = ("remote", "plan", laptop.stack)
    laptop.tfops(*plan, IACPORTAL_TOKEN="wrong").ends(1, "does not know the token")
    laptop.tfops(*plan, **credentials(portal, portal.viewer)).ends(1, "operator")
    laptop.tfops("remote", "plan", "absent").ends(1, "absent")
    laptop.tfops(*plan).ends(1, "lacks the stack's folder, app")
    assert not Run.objects.filter(stack__slug=laptop.stack).exists()


@pytest.mark.parametrize("engine", ["tofu", "terraform"])
def test_outputs_are_printed_as_the_engine_prints_them(
    portal, tmp_path, engine, monkeypatch, capsys
):
    laptop = Laptop(tmp_path, portal, {"main.tf": OUTPUTS}, engine=engine)
    portal.ship(laptop.stack)
    laptop.engine = find_engine(engine).path
    laptop.direct("apply", "-auto-approve")
    laptop.direct("plan", "-out=change.out")
    for name, value in credentials(portal, portal.viewer).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(outputs, "PER_PAGE", 4)

    def remote(*arguments):
        return Answer(run_tfops(["remote", *arguments]), *capsys.readouterr())

    for line in (
        *("", "text", "lines", "nested", "-json text", "-json nested", "-json number"),
        *("-raw text", "-raw lines", "-raw number", "-raw yes"),
    ):
        answer = remote("output", laptop.stack, *line.split())
        assert (answer.code, answer.out) == (0, laptop.direct("output", *line.split())), line
    theirs = laptop.direct("output", "-json")
    hidden = ',\n    "type": "string",\n    "value": "made-up-password-77"'
    assert remote("output", laptop.stack, "--json").out == theirs.replace(hidden, "")
    for line in ("password", "--raw password", "--raw nested", "absent"):
        answer = remote("output", laptop.stack, *line.split())
        assert (answer.code, answer.out) == (1, ""), line

    # What this engine has really written stays on the laptop, under any name.
    laptop.write(laptop.direct("show", "-json", "change.out"), "shown")
    laptop.write(laptop.direct("state", "pull"), "pulled")
    assert laptop.tfops("remote", "plan", laptop.stack, "--dry-run")["files"] == ["main.tf"]
