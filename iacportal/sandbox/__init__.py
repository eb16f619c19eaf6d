"""Confined processes, and safe access to the folders they have written."""

from iacportal.sandbox.archive import content_sha256, pack, unpack
from iacportal.sandbox.errors import SandboxError, WorkdirError
from iacportal.sandbox.layout import WORKSPACE, Mount
from iacportal.sandbox.limits import Limits
from iacportal.sandbox.process import Process, recorded_exit, recorded_output, reserve_output
from iacportal.sandbox.sandbox import Sandbox
from iacportal.sandbox.workdir import Workdir, remove_tree

__all__ = [
    "WORKSPACE",
    "Limits",
    "Mount",
    "Process",
    "Sandbox",
    "SandboxError",
    "Workdir",
    "WorkdirError",
    "content_sha256",
    "pack",
    "recorded_exit",
    "recorded_output",
    "remove_tree",
    "reserve_output",
    "unpack",
]
