"""The public headers need only the standard library, and the Fortran module agrees with the C ones."""

import re
import unittest

import fortran_interfaces


class Headers(unittest.TestCase):
    def test_they_include_only_each_other_and_the_standard_library(self):
        host = fortran_interfaces.INCLUDE.parent
        headers = [*host.glob("include/**/*.h*"), *host.glob("io/include/**/*.h*")]
        self.assertGreater(len(headers), 20)
        for header in headers:
            for name in re.findall(r"^#\s*include\s*(\S+)", header.read_text(), re.MULTILINE):
                if header.stem == "mpi" and name == "<mpi.h>":
                    continue
                self.assertRegex(name, r'^("fusefit/.*"|<\w+>|<std(def|int)\.h>)$', header)

    def test_the_fortran_declarations_are_up_to_date(self):
        fresh = fortran_interfaces.TARGET.read_text() == fortran_interfaces.declarations()
        self.assertTrue(fresh, "run tools/fortran_interfaces.py")


if __name__ == "__main__":
    unittest.main()
