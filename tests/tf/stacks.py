"""Small stacks with local state, run by a real engine in the sandbox."""

from dataclasses import dataclass

from iacportal.tf.formats.events import Event, EventReader
from iacportal.tf.formats.plan import parse_plan
from tests.tools.jobs import ROOT, Host, succeeds


@dataclass
class Step:
    exit_code: int
    events: list[Event]


class Stack:
    def __init__(self, folder, engine, main):
        self.job = Host(folder, engine).initialised(main)
        self.folder = self.job.workdir.path / ROOT

    def write(self, main, name="main.tf"):
        (self.folder / name).write_text(main)

    def step(self, command, *args, **variables):
        env = {f"TF_VAR_{name}": value for name, value in variables.items()}
        result = self.job.run([command, "-json", *args], env=env)
        return Step(result.exit_code, EventReader(result.stdout).read(final=True))

    def plan(self, *args, **variables):
        self.planning = self.step("plan", "-out=plan", "-detailed-exitcode", *args, **variables)
        return parse_plan(self.show("plan"))

    def apply(self):
        return self.step("apply", "plan")

    def show(self, *args):
        return succeeds(self.job.run(["show", "-json", *args])).encode()

    def state(self):
        return (self.folder / "terraform.tfstate").read_bytes()
