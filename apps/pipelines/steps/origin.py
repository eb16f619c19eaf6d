"""What a job knows about its plan, and needs to tell drift from the stack's own doing."""

from functools import cache

from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.root import RootModule
from iacportal.sandbox.layout import WORKSPACE
from iacportal.tf.formats.origin import Origin


def origin_of(job: JobContext, root: RootModule) -> Origin:
    if job.sandbox.bwrap:
        # Nothing in a sandbox lasts but the operator's mounts.
        top, scratch = WORKSPACE, "/"
        kept = tuple(mount.target for mount in job.sandbox.mounts)
    else:
        # The state may name the folder of an earlier job, which lay beside this one.
        top, scratch = str(root.workdir.path), str(root.workdir.path.parent.parent)
        kept = ()
    return Origin(
        cwd=f"{top}/{root.folder}",
        scratch_folders=(scratch,),
        kept_folders=kept,
        read_previous_state=cache(lambda: job.portal.read_state("previous")),
    )
