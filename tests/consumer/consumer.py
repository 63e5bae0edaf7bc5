"""What the tests of a user's build share. All of them work in a temporary folder outside the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FUSEFIT_BUILD", ROOT / "build"))
PROJECT = ROOT / "tests/consumer/project"


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
        **options,
    )
    assert done.returncode == 0, f"{command} ended with {done.returncode}:\n{done.stdout[-6000:]}"
    return done.stdout


def configure(source, folder, *arguments):
    return run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *arguments)


def build_and_call(folder, *arguments):
    configure(PROJECT, folder, *arguments)
    run("cmake", "--build", folder)
    run(folder / "caller", cwd=folder)


def repository_of_working_tree(folder):
    """Returns the URL of a new git repository that holds the sources as they are now."""
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init", "-b", "main"], ["add", "."], [*identity, "commit", "-m", "Sources"]):
        run("git", *step, cwd=folder)
    return folder.as_uri()
