"""The installed package, after it has been moved."""

import os
import re
import shlex
import tarfile
import tempfile
import unittest
from pathlib import Path

from consumer import BUILD, PROJECT, ROOT, build_and_call, configure, run


def cpp_blocks(page):
    return re.findall(r"^```cpp\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        run("cmake", "--install", BUILD, "--prefix", cls.folder / "first")
        cls.prefix = (cls.folder / "first").rename(cls.folder / "moved")
        (cls.library,) = cls.prefix.glob("**/libfusefit.so")
        cls.headers = {path: path.read_text() for path in cls.prefix.glob("include/**/*.h*")}

    def files(self):
        return sorted(path for path in self.prefix.rglob("*") if path.is_file())

    def pkg_config(self):
        environment = {**os.environ, "PKG_CONFIG_PATH": str(self.library.parent / "pkgconfig")}
        return shlex.split(run("pkg-config", "--cflags", "--libs", "fusefit", env=environment))

    def test_nothing_leads_back_to_the_build(self):
        places = [str(ROOT), str(BUILD), str(self.folder / "first"), os.environ["FUSEFIT_PREFIX"]]
        for path in self.files():
            binary = path.read_bytes().startswith(b"\x7fELF")
            text = run("ldd", path) + run("readelf", "-d", path) if binary else path.read_text()
            for place in [*places, "not found"] if binary else places:
                self.assertNotIn(place, text, path)

    def test_the_program_runs(self):
        self.assertIn("cpu", run(self.prefix / "bin/fusefit", "info", cwd=self.folder))

    def test_the_examples_run(self):
        build = self.folder / "examples"
        configure(ROOT / "tools/examples", build, f"-DCMAKE_PREFIX_PATH={self.prefix}")
        run("cmake", "--build", build)
        run("ctest", "--test-dir", build, "--output-on-failure", "--no-tests=error")

    def test_find_package_in_a_c_project(self):
        build_and_call(self.folder / "c", "-DLANGUAGE=C", f"-DCMAKE_PREFIX_PATH={self.prefix}")

    def test_pkg_config_for_c(self):
        source = ROOT / "tools/examples/caller.c"
        run("cc", "-std=c99", source, *self.pkg_config(), "-o", self.folder / "from_c")
        run(self.folder / "from_c")

    def test_pkg_config_for_a_caller_with_its_own_blas(self):
        if re.search("NEEDED.*(blas|lapack|mkl)", run("readelf", "-d", self.library)):
            self.skipTest("this build shares the system's BLAS")
        program = self.folder / "own_blas"
        options = ["-std=c++20", "-DOWN_BLAS", "-rdynamic"]
        run("c++", *options, PROJECT / "caller.cpp", *self.pkg_config(), "-o", program)
        run(program)

    def test_the_readme_example_runs(self):
        (source,) = cpp_blocks(ROOT / "README.md")
        run("c++", "-std=c++20", "-xc++", "-", *self.pkg_config(), "-o", self.folder / "readme", input=source)
        self.assertRegex(run(self.folder / "readme"), r"R\^2 (0\.99|1\.00)")

    def test_the_manual_s_examples_compile(self):
        blocks = [block for page in ROOT.glob("docs/*.md") for block in cpp_blocks(page)]
        self.assertGreater(len(blocks), 10)
        source = "".join(f"void example_{k}() {{\n{block}}}\n" for k, block in enumerate(blocks))
        options = ["-std=c++20", "-fsyntax-only", "-include", PROJECT.with_name("manual_names.hpp")]
        run("c++", *options, f"-I{self.prefix}/include", "-xc++", "-", input=source)

    def test_headers_include_only_the_standard_library(self):
        others = {
            (path.stem, name)
            for path, text in self.headers.items()
            for name in re.findall(r'^#include [<"](.*)[>"]', text, re.MULTILINE)
            if not re.fullmatch(r"[a-z_]+|std\w+\.h|fusefit/.*", name)
        }
        self.assertLessEqual(others, {("mpi", "mpi.h")})

    def test_only_the_api_is_exported(self):
        code = re.sub(r"//.*", "", "\n".join(self.headers.values()))
        symbols = run("nm", "-DC", "--defined-only", "--format=just-symbols", self.library).splitlines()
        self.assertGreater(len(symbols), 100)
        for symbol in symbols:
            name = re.sub(r"^(typeinfo( name)?|vtable) for |\[abi:\w+\]|(\(|::operator\b).*", "", symbol)
            self.assertRegex(name, "^fusefit(::|_)")
            self.assertNotRegex(name, "kernels::|::State::|::Sums::")
            for word in re.findall(r"\w+", name):
                self.assertTrue(re.search(rf"\b{word}\b", code), f"no header declares {symbol}")

    def test_cpack_archives_the_same_files(self):
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", self.folder / "cpack", cwd=self.folder)
        (path,) = (self.folder / "cpack").glob("fusefit-*.tar.gz")
        with tarfile.open(path) as archive:
            names = sorted(Path(*Path(entry.name).parts[1:]) for entry in archive if not entry.isdir())
        self.assertEqual(names, [file.relative_to(self.prefix) for file in self.files()])


if __name__ == "__main__":
    unittest.main()
