"""The Fortran module agrees with the C headers."""

import unittest

import fortran_interfaces


class FortranInterfaces(unittest.TestCase):
    def test_the_declarations_in_the_tree_are_up_to_date(self):
        fresh = fortran_interfaces.TARGET.read_text() == fortran_interfaces.declarations()
        self.assertTrue(fresh, "run tools/fortran_interfaces.py")

    def test_what_it_cannot_read_is_not_passed_over(self):
        with self.assertRaises(ValueError):
            list(fortran_interfaces.Translator().translate("extern int fusefit_count"))


if __name__ == "__main__":
    unittest.main()
