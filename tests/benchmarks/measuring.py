import statistics
import time

from apps.runs import lifecycle
from apps.runs.models import Run
from iacportal.tf.engine.providers import cli_config
from iacportal.tools.requirement import PLATFORM, Requirement
from iacportal.tools.seeds import seed_for


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def side_by_side(*actions, rounds):
    """Each action's median. They take turns, so that a busy moment hits them alike."""
    for action in actions:
        action()
    timings = [[seconds(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*timings, strict=True)]


def report(what, figure, *, at_most, unit="s"):
    print(f"\n{what}: {figure:.3f} {unit} (target: at most {at_most} {unit})")
    assert figure <= at_most


def request_to_diff(portal, slug):
    run = portal.start_plan(slug)
    # The row, not the API: polling that hard would take a core from the worker.
    while Run.objects.filter(pk=run["id"], status__in=lifecycle.WORKING).exists():
        time.sleep(0.01)
    assert portal.changes_of(run)["changes"]


def timings(action, *, rounds):
    """The median and the 95th percentile, once every process of the server has answered."""
    for _ in range(8):
        action()
    taken = [seconds(action) for _ in range(rounds)]
    return statistics.median(taken), high_percentile(taken)


def high_percentile(taken):
    """The 95th."""
    return statistics.quantiles(taken, n=20, method="inclusive")[-1]


def local_mirror_settings(folder, address):
    """The provider, already unpacked: the quickest way to have it by hand."""
    seed = seed_for(Requirement(address))
    link = folder / "mirror" / address / seed.version / PLATFORM
    link.parent.mkdir(parents=True)
    link.symlink_to(seed.folder)
    settings = folder / "cli.tfrc"
    settings.write_text(cli_config("filesystem_mirror", path=str(folder / "mirror")))
    return settings
