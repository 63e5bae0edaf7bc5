"""`pip install .`, a wheel and a git URL each give a package that works when its sources and build are gone."""

import os
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from consumer import BUILD, repository_of_working_tree, run

USE = """
import importlib.metadata, pathlib, sys
import fusefit

package = pathlib.Path(fusefit.__file__).parent
assert package.parent == pathlib.Path(sys.argv[1]), package
assert (package / "py.typed").exists() and (package / "_core.pyi").exists()
assert importlib.metadata.version("fusefit") == fusefit.__version__
loaded = {line.split()[-1] for line in open("/proc/self/maps") if "libfusefit" in line or "libhwy" in line}
assert loaded and all(path.startswith(str(package)) for path in loaded), loaded

x = [[i / 50] for i in range(50)]
assert fusefit.fit(x, [3 * row[0] for row in x], model="elm", features=16).report.test.r2 > 0.99
"""


class Install(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.source, self.target = self.folder / "source", self.folder / "target"
        self.url = repository_of_working_tree(self.source)

    def pip(self, command, *arguments):
        # An isolated build would have nanobind at a new path each time, and so compile the module again.
        offline = (
            "--no-index",
            "--no-deps",
            "--no-cache-dir",
            "--no-build-isolation",
            "--check-build-dependencies",
        )
        environment = os.environ | {"CMAKE_ARGS": f"-C '{BUILD}/same-build.cmake'"}
        run(sys.executable, "-m", "pip", command, *offline, *arguments, cwd=self.source, env=environment)

    def use(self):
        shutil.rmtree(self.source)
        run(
            sys.executable,
            "-c",
            USE,
            self.target,
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.target)},
        )

    def test_folder(self):
        self.pip("install", "--target", self.target, ".")
        self.use()

    def test_wheel(self):
        self.pip("wheel", "--wheel-dir", self.folder, ".")
        self.pip("install", "--target", self.target, *self.folder.glob("fusefit-*.whl"))
        self.use()

    def test_git_url(self):
        self.pip("install", "--target", self.target, f"git+{self.url}")
        self.use()


if __name__ == "__main__":
    unittest.main()
