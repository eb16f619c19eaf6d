"""A plan on AWS, against the same commands by hand and against `init` and `plan`."""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from apps.demo.aws import NEXT_RELEASE
from apps.runs.models import Job
from iacportal.tools import find_engine
from tests.aws.shop import PATH, Shop, running_moto
from tests.benchmarks.measuring import local_mirror_settings, report, request_to_diff, side_by_side

ROUNDS = 3
BY_HAND = (
    ["init", "-input=false"],
    ["fmt", "-check"],
    ["plan", "-input=false", "-out=plan"],
    ["show", "-json", "plan"],
)


def print_medians(title, timings):
    steps = (f"{name} {statistics.median(each[-ROUNDS:]):.2f} s" for name, each in timings.items())
    print(f"\n{title}: {', '.join(steps)}")


def test_request_to_diff_on_aws(portal, tmp_path):
    tofu = find_engine("tofu").path
    hand_steps, portal_steps = defaultdict(list), defaultdict(list)

    def by_hand():
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(shop.repo.path, folder, dirs_exist_ok=True)
            for args in BY_HAND:
                started = time.perf_counter()
                done = subprocess.run(
                    [tofu, *args], cwd=Path(folder, PATH), env=env, capture_output=True
                )
                hand_steps[args[0]].append(time.perf_counter() - started)
                assert done.returncode == 0, done.stderr

    with running_moto(tmp_path) as moto:
        settings = local_mirror_settings(tmp_path, "registry.opentofu.org/hashicorp/aws")
        env = {**moto.client_env, "TF_CLI_CONFIG_FILE": settings}
        shop = Shop(portal, moto, tmp_path)
        portal.ship(shop.slug)
        shop.edit(NEXT_RELEASE)
        took, hand = side_by_side(
            lambda: request_to_diff(portal, shop.slug), by_hand, rounds=ROUNDS
        )

    for job in Job.objects.filter(stack__slug=shop.slug, phase=Job.Phase.PLAN).order_by("pk"):
        for step in job.steps:
            portal_steps[step["name"]].append(step["seconds"])
    print_medians("In the portal", portal_steps)
    print_medians("By hand", hand_steps)
    pairs = zip(hand_steps["init"][-ROUNDS:], hand_steps["plan"][-ROUNDS:], strict=True)
    least = statistics.median(map(sum, pairs))
    what = f"Request to diff on AWS, {took:.1f} s against"
    # No target: a diff needs `show`, which starts the provider once more.
    print(f"\n{what} {least:.1f} s for init and plan alone: {took / least:.3f} times")
    report(f"{what} {hand:.1f} s for the same commands", took / hand, at_most=1.15, unit="times")
