"""The rewriting of measured tables, and the marks in the documentation."""

import unittest

import regenerate
import tables

SECTION = "    time it\n\n| old |\n| --- |\n\nWords.\n\n| older |\n\n| by hand |\n"


class Rewrite(unittest.TestCase):
    def test_replaces_as_many_tables_as_were_printed(self):
        printed = {"time it": "noise\n| a\\1 |\n| --- |\n\n| b |\nmore noise\n"}
        self.assertEqual(
            regenerate.rewrite(SECTION, "", printed.get),
            "    time it\n\n| a\\1 |\n| --- |\n\nWords.\n\n| b |\n\n| by hand |\n",
        )

    def test_runs_only_the_commands_picked(self):
        self.assertEqual(regenerate.rewrite(SECTION, "other", self.fail), SECTION)

    def test_refuses_output_that_does_not_fit(self):
        for printed in ("nothing\n", "| a |\n\n" * 4):
            with self.assertRaisesRegex(regenerate.Failure, "the page has 3"):
                regenerate.rewrite(SECTION, "", lambda _, printed=printed: printed)

    def test_a_failed_command_leaves_no_figures(self):
        with self.assertRaisesRegex(regenerate.Failure, "ended with 3"):
            regenerate.rewrite("    echo '| wrong |'; exit 3\n\n| old |\n", "")

    def test_every_mark_in_the_docs_has_a_command_and_a_table(self):
        pages = [regenerate.ROOT / "README.md", *regenerate.ROOT.glob("docs/**/*.md")]
        sections = [section for page in pages for section in page.read_text().split(regenerate.MARK)[1:]]
        self.assertGreater(len(sections), 5)
        for section in sections:
            self.assertIn("| new |", regenerate.rewrite(section, "", lambda _: "| new |\n"))

    def test_figures_have_three_digits(self):
        self.assertEqual([tables.rounded(x) for x in (0.012345, 2.0, 60249.0)], ["0.0123", "2", "60,200"])


if __name__ == "__main__":
    unittest.main()
