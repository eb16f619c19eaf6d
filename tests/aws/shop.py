"""The demo's AWS stack, in a repository and a moto of the test's own."""

import shutil
import subprocess
from contextlib import contextmanager
from importlib.resources import files

from apps.demo.aws import Moto
from tests.support.portal import eventually
from tests.support.repos import Repo

PATH = "live/prod"


@contextmanager
def running_moto(folder):
    moto, log = Moto.on_free_port(), folder / "moto.log"
    with log.open("w") as output:
        server = subprocess.Popen(moto.argv, env=moto.client_env, stdout=output, stderr=output)

    def is_ready():
        assert server.poll() is None, log.read_text()
        return moto.try_to_make_state_bucket()

    try:
        eventually(is_ready, "moto")
        yield moto
    finally:
        server.terminate()
        server.wait()


def add_stack_on(moto, portal, slug, repo, **fields):
    portal.add_stack(slug, repo, **fields)
    for name, value in moto.client_env.items():
        portal.set_variable(slug, name, value, kind="env", secret="KEY" in name)
    return slug


class Shop:
    def __init__(self, portal, moto, folder):
        self.repo = Repo(folder / "shop")
        shutil.copytree(files("apps.demo") / "repositories/aws", self.repo.path, dirs_exist_ok=True)
        self.repo.commit()
        self.slug = add_stack_on(moto, portal, "shop", self.repo, path=PATH)

    def edit(self, replacements):
        text = (self.repo.path / PATH / "main.tf").read_text()
        for old, new in replacements.items():
            assert old in text
            text = text.replace(old, new)
        self.repo.commit({f"{PATH}/main.tf": text})
