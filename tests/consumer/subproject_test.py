"""fusefit as a part of another CMake project."""

import json
import tempfile
import unittest
from pathlib import Path

from consumer import BUILD, PROJECT, ROOT, build_and_call, configure, repository_of_working_tree

SAME_BUILD = ["-C", BUILD / "same-build.cmake"]
WITHOUT_CUDA = ["-DFUSEFIT_CUDA=OFF"]


class Subproject(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def test_fetch_content_from_a_git_url(self):
        url = repository_of_working_tree(self.folder / "origin")
        build_and_call(self.folder / "build", *SAME_BUILD, "-DLANGUAGE=CXX", f"-DURL={url}")
        self.assertEqual(list((self.folder / "build").glob("**/bin/*")), [], "only the library is built")

    def test_add_subdirectory_in_a_c_project_without_cuda(self):
        build_and_call(self.folder, *SAME_BUILD, *WITHOUT_CUDA, "-DLANGUAGE=C", f"-DFOLDER={ROOT}")

    def test_no_build_type_optimises_the_library_and_leaves_the_parent_alone(self):
        arguments = ["-DLANGUAGE=CXX", f"-DFOLDER={ROOT}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
        configure(PROJECT, self.folder, *WITHOUT_CUDA, *arguments)
        entries = json.loads((self.folder / "compile_commands.json").read_text())
        commands = {Path(entry["file"]).name: entry["command"].split() for entry in entries}
        self.assertIn("-O3", commands["mlp_kernels.cpp"])
        self.assertNotIn("-O3", commands["caller.cpp"])
        folders = {word for word in commands["caller.cpp"] if word.startswith(("-I", "-isystem"))}
        self.assertEqual(folders, {f"-I{ROOT}/host/include", f"-I{ROOT}/host/io/include"})


if __name__ == "__main__":
    unittest.main()
