"""The generator is reproducible, and its questions are distinct and balanced."""

import json
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NAMES = ("incidents", "tickets", "orders", "agent-steps")


def generate(*args):
    """Runs the real command, and returns its result and the files' bytes by domain."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "tools.generate", "--out", out, *args]
        result = subprocess.run(command, cwd=ROOT, check=False, capture_output=True, text=True)
        return result, {path.stem: path.read_bytes() for path in Path(out).iterdir()}


def parse(files):
    return {name: [json.loads(line) for line in files[name].splitlines()] for name in NAMES}


def answers(question):
    if question["type"] == "noul":
        return [False, True]
    return list(question["criteria"] if question["type"] == "choice" else range(len(question["criteria"])))


class GenerateTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.bytes = {name: (ROOT / "datasets" / f"{name}.jsonl").read_bytes() for name in NAMES}
        cls.committed = parse(cls.bytes)
        cls.wide = parse(generate("--questions", "256", "--states", "24")[1])
        cls.all_files = [*cls.committed.values(), *cls.wide.values()]

    def test_the_defaults_reproduce_the_committed_files(self):
        committed = {path.stem: path.read_bytes() for path in (ROOT / "datasets").glob("*.jsonl")}
        self.assertTrue(generate()[1] == committed, "run `python3 -m tools.generate` and commit datasets/")

    def test_another_seed_gives_other_labels(self):
        for name, rows in parse(generate("--seed", "1", "--states", "1")[1]).items():
            self.assertNotEqual(rows[0]["expected"], self.committed[name][0]["expected"])

    def test_other_sizes_keep_the_same_states_and_first_questions(self):
        for name in NAMES:
            for wide, row in zip(self.wide[name], self.committed[name][:24], strict=True):
                self.assertEqual(wide["state"], row["state"])
                for key in ("questions", "expected"):
                    self.assertEqual(list(wide[key].items())[:32], list(row[key].items()))

    def test_there_are_400_distinct_states_in_under_2_5_megabytes(self):
        rows = [row for rows in self.committed.values() for row in rows]
        self.assertEqual(len({row["id"] for row in rows}), 400)
        self.assertEqual(len({json.dumps(row["expected"]) for row in rows}), 400)
        self.assertLess(sum(map(len, self.bytes.values())), 2_500_000)

    def test_every_state_mixes_the_three_types(self):
        for rows in self.committed.values():
            for row in rows:
                types = [question["type"] for question in row["questions"].values()]
                self.assertEqual(Counter(types), {"choice": 12, "noul": 13, "score": 7})
                self.assertEqual(len(set(types[:3])), 3)

    def test_questions_differ_in_their_text_and_in_the_facts_they_ask_about(self):
        for files, count in ((self.committed, 32), (self.wide, 256)):
            for row in (row for rows in files.values() for row in rows):
                self.assertEqual(len({question["instructions"] for question in row["questions"].values()}), count)
                self.assertEqual(len({frozenset(id.split(".")[1:] or [id]) for id in row["questions"]}), count)

    def test_no_label_gives_away_another(self):
        for rows in self.committed.values():
            ids = list(rows[0]["expected"])
            for first, second in ((a, b) for a in ids for b in ids if a != b):
                pairs = {(row["expected"][first], row["expected"][second]) for row in rows}
                self.assertGreater(len(pairs), len({value for value, _ in pairs}), (first, second))

    def test_a_question_keeps_its_options_and_varies_its_wording(self):
        for rows in self.all_files:
            for id, first in rows[0]["questions"].items():
                asked = [row["questions"][id] for row in rows]
                self.assertEqual({json.dumps(q.get("criteria")) for q in asked}, {json.dumps(first.get("criteria"))})
                self.assertGreater(len({question["instructions"] for question in asked}), 1, id)

    def test_option_names_begin_with_different_words(self):
        for rows in self.wide.values():
            for id, question in rows[0]["questions"].items():
                if names := question.get("criteria"):
                    self.assertIn(len(names), (3, 4, 5), id)
                    self.assertEqual(len({name.split()[0] for name in names}), len(names), id)

    def test_each_answer_is_right_equally_often_to_within_one(self):
        for rows in self.all_files:
            for id, question in rows[0]["questions"].items():
                seen = Counter(row["expected"][id] for row in rows)
                counts = [seen[answer] for answer in answers(question)]
                self.assertEqual(sum(counts), len(rows), id)
                self.assertLessEqual(max(counts) - min(counts), 1, id)

    def test_a_bad_option_exits_2_and_writes_nothing(self):
        for option, value in (("--questions", "257"), ("--questions", "0"), ("--states", "0")):
            result, files = generate(option, value)
            self.assertEqual((result.returncode, files), (2, {}))
            self.assertIn(f"{option} is {value}", result.stderr)

    def test_a_file_as_the_output_folder_exits_2(self):
        with tempfile.NamedTemporaryFile() as file:
            result, _ = generate("--out", file.name)
        self.assertEqual(result.returncode, 2)
        self.assertIn("cannot write", result.stderr)
