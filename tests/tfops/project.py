"""A user's folder, with the real `tfops` command and a real engine."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass

from iacportal.tools import cache_dir
from iacportal.tools.cache import installed

TFOPS = [sys.executable, "-m", "iacportal.tfops"]
HOST = "registry.terraform.io"


@dataclass
class Answer:
    code: int
    out: str
    err: str

    def __getitem__(self, key):
        return self.reply[key]

    @property
    def reply(self):
        reply = json.loads(self.out)
        assert reply["ok"] is (self.code == 0)
        assert reply["ok"] or (reply["error"] and reply["hint"])
        return reply

    def ends(self, code, words=""):
        assert self.code == code, self.out + self.err
        assert words in self.reply.get("error", "")
        return self


class Project:
    def __init__(self, home, engine):
        self.engine = engine
        self.folder = home / "work" / "app"
        self.scratch = home / "tmp"
        self.folder.mkdir(parents=True)
        self.scratch.mkdir()
        self.env = {
            "HOME": str(home),
            "TMPDIR": str(self.scratch),
            "PATH": os.defpath if engine else str(home / "bin"),
            "IACPORTAL_TOOLS_DIR": str(cache_dir()),
            "CHECKPOINT_DISABLE": "1",
            **({"TERRAFORM": str(engine)} if engine else {}),
        }

    def write(self, text, name="main.tf"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def start(self, *arguments, **env):
        return subprocess.Popen(
            [*TFOPS, *map(str, arguments)],
            cwd=self.folder,
            env=self.env | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def text(self, *arguments, **env):
        return answer_of(self.start(*arguments, **env))

    def tfops(self, *arguments, **env):
        return self.text("--json", *arguments, **env)

    def save(self, **env):
        return self.tfops("plan", "--save-plan", "saved", **env).ends(0)

    def apply(self, *flags, **env):
        return self.tfops("apply", "--yes", "--plan", "saved", *flags, **env)

    def direct(self, *arguments):
        command = [self.engine, *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def offer(self, provider):
        """Let `init` find an installed provider in a local mirror, and nowhere else."""
        plugins = next(installed(f"terraform-provider-{provider}")[0].prefix.rglob(HOST))
        mirror = self.scratch.parent / "mirror"
        for host in (HOST, "registry.opentofu.org"):
            shutil.copytree(plugins, mirror / host, copy_function=os.symlink, dirs_exist_ok=True)
        settings = self.scratch.parent / "cli.tfrc"
        settings.write_text(
            f'provider_installation {{\n  filesystem_mirror {{ path = "{mirror}" }}\n}}\n'
        )
        self.env["TF_CLI_CONFIG_FILE"] = str(settings)

    def init_with(self, provider):
        self.offer(provider)
        self.direct("init")

    def statuses(self):
        return {
            address: status
            for each in self.tfops("state").ends(0)["resources"]
            for address, status in zip(each["instance_addresses"], each["statuses"], strict=True)
        }

    def checks(self):
        return {each["id"]: each for each in self.tfops("doctor").ends(0)["checks"]}

    def files(self):
        return {each: each.read_bytes() for each in self.folder.parent.rglob("*") if each.is_file()}

    def wait_for(self, name, process):
        while not (self.folder / name).exists():
            assert process.poll() is None, answer_of(process)
            time.sleep(0.02)


def answer_of(process):
    out, err = process.communicate()
    return Answer(process.returncode, out, err)
