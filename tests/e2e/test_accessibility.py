"""Every page passes axe in both themes and fits a phone. A new route joins the walk by itself."""

from dataclasses import dataclass
from itertools import islice

import pytest
from django.test import Client
from django.urls import resolve, reverse

from apps.accounts.passwords import password_token_create, setup_token
from apps.approvals.services import run_reject
from apps.core.actor import SERVER_SHELL as SHELL
from apps.pipelines.worker.scanning import scan_execute
from apps.runs.jobs import job_abandon
from apps.stacks.models import Stack
from apps.stacks.services.repositories import repository_save, scan_request
from apps.stacks.services.stacks import stack_create
from apps.states.locks import lock_acquire
from apps.states.recovery import state_rescue
from tests.console.test_permissions import PUBLIC, World, routes
from tests.support import fleet, incidents, receipts, runs
from tests.support.big_plan import aws_plan
from tests.support.browser import AXE, LOOKS, browsing, faults_of, find_chromium
from tests.support.cast import make_cast
from tests.support.fleets import make_stacks
from tests.support.pages_server import serving_pages
from tests.support.repos import Repo
from tests.support.sign_on import enrol, sign_in
from tests.support.state_resources import stored
from tests.support.states import state_file, store_state

PARTS = 4  # So that several workers share the walk.
NO_PAGE = {
    *("healthz", "metrics", "state-backend", "git-webhook", "issuer-discovery", "issuer-keys"),
    *("sign-out", "sign-on", "sign-on-callback", "account-token-revoke"),
}


@dataclass
class Visit:
    path: str
    cookies: dict
    status: int = 200


def cookies_of(client):
    return {name: cookie.value for name, cookie in client.cookies.items()}


def signed_in(user):
    return cookies_of(runs.as_user(user))


def visit_run(run, user):
    return Visit(reverse("run", args=[run.pk]), signed_in(user))


def tour(folder, share=iter):
    """Each page, or a share of them, with the database as it must be at that moment."""
    yield from share([Visit(reverse("setup", args=[setup_token()]), {})])
    cast = make_cast()
    yield from share(at_the_door(cast))
    repository = repository_save(actor=SHELL, name="infra", url="https://git.example.com/infra")
    stack = stack_create(actor=SHELL, slug="web", environment=cast.prod, repository=repository)
    world = World(cast, stack)
    own_arguments = fill(cast, stack, folder)
    yield from share(run_in_each_state(cast, repository))
    yield from pages_among(share(routes()), cast, world, own_arguments)


def at_the_door(cast):
    yield Visit(reverse("sign-in"), {})
    token = password_token_create(actor=SHELL, user=cast.outsider)
    yield Visit(reverse("password-link", args=[cast.outsider.pk, token]), {})
    yield Visit(reverse("password-link", args=[cast.outsider.pk, "used"]), {}, 404)
    enrol(cast.viewer)
    sign_in(halfway := Client(), "viewer")
    yield Visit(reverse("sign-in-code"), cookies_of(halfway))
    viewer = signed_in(cast.viewer)
    yield Visit(reverse("account-second-factor"), viewer)
    yield Visit(reverse("admin"), viewer, 403)
    yield Visit("/nowhere/", viewer, 404)
    yield Visit(reverse("home"), signed_in(cast.admin))


def fill(cast, stack, folder):
    """Adds what lists need. Returns arguments for the pages that the world's would leave empty."""
    aws = fleet.provider("registry.opentofu.org/hashicorp/aws", "5.31.0", "~> 5.0")
    vpc = fleet.module("terraform-aws-modules/vpc/aws", "~> 5.0", "5.1.2")
    fleet.examine(stack, providers=[aws], modules=[vpc], checks={"hygiene.lock-file": "warn"})
    fleet.stock(stack, fleet.held("module.shop.aws_s3_bucket.assets", "shop-assets"))

    shipped, stuck, *alike = make_stacks(cast.prod, stack.repository, "shipped stuck east west")
    applied = receipts.applied(cast, shipped)
    for serial, size in enumerate(("small", "large"), start=1):
        store_state(applied, state_file(serial, resources=[stored("aws_instance", size=size)]))
    incidents.checked(cast, shipped, incidents.deleted("aws_sqs_queue.mail", {"name": "mail"}))
    job = runs.applying(cast, stuck)
    lock_acquire(job=job, lock_id="7d1c-held")
    state_rescue(job=job, content=state_file())
    job_abandon(job=job)
    batch = [runs.waiting(cast, each) for each in alike]

    repo = Repo(folder / "monorepo")
    repo.commit(
        {f"live/{name}/main.tf": 'resource "terraform_data" "a" {}' for name in ("dev", "prod")}
    )
    monorepo = repository_save(actor=SHELL, name="monorepo", url=repo.url)
    scan = scan_request(actor=SHELL, repository=monorepo, branch="main")
    scan_execute(scan.pk)
    return {
        "run-receipt": {"run_id": applied.pk},
        "receipt": {"run_id": applied.pk},
        "stack-state": {"slug": shipped.slug},
        "stack-state-comparison": {"slug": shipped.slug},
        "stack-push-rescued": {"slug": stuck.slug},
        "stack-force-unlock": {"slug": stuck.slug},
        "batch": {"run_id": batch[0].pk},
        "admin-scan": {"scan_id": scan.pk},
    }


def run_in_each_state(cast, repository):
    (stack,) = make_stacks(cast.prod, repository, "shop")
    job = runs.planning(cast, stack)
    yield visit_run(job.run, cast.requester)
    yield visit_run(runs.fail(job), cast.requester)
    risky = runs.reviewed(cast, stack, aws_plan(6, one_destroy=True))
    yield visit_run(risky, cast.approver1)
    run_reject(actor=cast.approver1.actor, run=risky, reason="That is the orders database.")
    yield visit_run(risky, cast.requester)
    yield visit_run(runs.approved(cast, stack), cast.requester)
    job = runs.applying(cast, stack)
    yield visit_run(job.run, cast.requester)
    yield visit_run(receipts.abandoned(job, exit_code=0), cast.viewer)
    yield visit_run(incidents.checked(cast, stack, incidents.deleted("a.b", {"c": 1})), cast.viewer)
    stuck = Stack.objects.get(slug="stuck")
    yield visit_run(stuck.runs.get(), cast.requester)
    yield Visit(reverse("stack", args=[stuck.slug]), signed_in(cast.requester))


def pages_among(some_routes, cast, world, own_arguments):
    admin, uploader = runs.as_user(cast.admin), runs.as_user(cast.outsider)
    for name, arguments in some_routes:
        if name in PUBLIC:
            continue
        values = world.arguments | own_arguments.get(name, {})
        path = reverse(name, kwargs={each: values[each] for each in arguments})
        client = uploader if "upload_id" in arguments else admin
        response = client.get(path)
        if response.status_code == 405:
            continue
        assert response.status_code < 400, f"{name} needs arguments of its own in fill()"
        if not response.streaming and response.content.lstrip().startswith(b"<!doctype html>"):
            yield Visit(path, cookies_of(client))


def test_the_tour_reaches_every_public_page(db, tmp_path):
    seen = {resolve(visit.path).url_name for visit in tour(tmp_path) if visit.status == 200}
    assert seen >= PUBLIC - NO_PAGE


@pytest.mark.parametrize("part", range(PARTS))
def test_every_page_passes_axe_in_both_themes_and_fits_a_phone(db, tmp_path, part):
    visits, faults = tour(tmp_path, lambda each: islice(each, part, None, PARTS)), {}
    with serving_pages() as (url, call), browsing(find_chromium(), url) as browser:
        page, looks = browser.new_page(), LOOKS
        page.add_init_script(AXE)
        while visit := call(next, visits, None):
            page.context.clear_cookies()
            page.context.add_cookies(
                [
                    {"url": url, "name": name, "value": value}
                    for name, value in visit.cookies.items()
                ]
            )
            response = page.goto(visit.path)
            assert (response.status, response.url) == (visit.status, url + visit.path)
            if visit.status != 200:
                browser.forgive(f"status of {visit.status}")
            looks = looks[::-1]  # Starting in the look that the last page ended in saves a layout.
            faults.setdefault(visit.path, []).extend(faults_of(page, looks))
    assert {path: found for path, found in faults.items() if found} == {}
