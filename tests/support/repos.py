"""Real git repositories for tests."""

import os
import subprocess
from email.utils import parseaddr
from pathlib import Path

DEFAULT_AUTHOR = "Test Author <author@example.com>"


class Repo:
    """A new repository on the branch `main`, untouched by the user's git settings."""

    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--template=", "--initial-branch=main")

    @property
    def url(self):
        return str(self.path)

    def git(self, *args, author=DEFAULT_AUTHOR):
        name, email = parseaddr(author)
        env = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_AUTHOR_NAME": name,
            "GIT_AUTHOR_EMAIL": email,
            "GIT_COMMITTER_NAME": name,
            "GIT_COMMITTER_EMAIL": email,
        }
        done = subprocess.run(
            ["git", *args], cwd=self.path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files=None, message="Change files", author=DEFAULT_AUTHOR):
        """Write `files` (None deletes one), commit the whole tree and return the commit's id."""
        for name, content in (files or {}).items():
            path = self.path / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode())
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--allow-empty", "--message", message, author=author)
        return self.git("rev-parse", "HEAD")

    def link(self, name, target):
        """Commit a symbolic link, and return the commit's id."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(target)
        return self.commit(message=f"Link {name}")

    def submodule(self, path, url, commit):
        """Commit a submodule at `path`, pinned to `commit`, and return the new commit's id."""
        (self.path / path).mkdir(parents=True, exist_ok=True)
        self.git("config", "--file", ".gitmodules", f"submodule.{path}.path", path)
        self.git("config", "--file", ".gitmodules", f"submodule.{path}.url", url)
        self.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
        return self.commit(message=f"Pin {path}")
