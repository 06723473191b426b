"""Reads every answer back out of the states, with none of the generator's code or tables, and compares the labels."""

import json
import re
import unittest

from tools.tests.test_generate import NAMES, ROOT, generate, parse

# For a stated noul, the subject of the one clause that answers it. The answer is no if that clause is negated.
SUBJECTS = {
    "messages": {"urgent": "urgent"},
    "incidents": {
        "customers": "customers",
        "reverted": "revert",
        "retried": "retr",
        "cache": "cache",
        "artifacts": "artifacts",
        "ticket": "ticket",
        "postmortem": "postmortem",
        "reviewed": "review",
        "reproduced": "reproduc",
        "runbook": "runbook",
        "blocked": "blocked",
    },
    "tickets": {
        "receipt": "receipt",
        "restarted": "restart",
        "photos": "photos",
        "box": "box",
        "dropped": "dropped",
        "firmware": "firmware",
        "callback": r"call\b",
        "warranty": "warranty",
        "escalated": "escalated",
        "verified": "identity",
        "discount": "discount",
    },
    "orders": {
        "paid": "paid",
        "gift": "gift",
        "insured": "insur",
        "signature": "signature",
        "coupon": "coupon",
        "newsletter": "newsletter",
        "verified": "email",
        "returnable": "return",
        "on_sale": "sale",
        "tracking": "tracking",
        "tax": "tax",
    },
    "agent-steps": {
        "approved": "approv",
        "sandbox": "sandbox",
        "deleted": "delet",
        "backup": "backup",
        "secrets": "secrets",
        "tests": "tests",
        "committed": "committed",
        "installed": "install",
        "warnings": "warnings",
        "plan": "follow(ed)? the plan|plan was",
        "truncated": "truncated",
    },
}
NEGATION = r"\b(no|not|never|nobody|nothing|failed)\b"
DURATION = ("minutes", "hours", "days")

# For an implied fact, the evidence for each answer, in option order (no before yes).
EVIDENCE = {
    "messages": {},
    "incidents": {
        "cause": ("space|storage", "RAM|heap", "host|connection", "denied|Forbidden"),
        "continent": (
            "Frankfurt|Paris|Dublin",
            "Tokyo|Seoul|Mumbai",
            "Nairobi|Lagos|Cape Town",
            "Chicago|Toronto|Dallas",
        ),
        "time": ("am", r"[1-4](:30)? pm", r"11(:30)? pm|midnight"),
        "resolved": ("still", "again"),
        "recurring": ("first such|never hit", "last (month|year)"),
        "response": DURATION,
    },
    "tickets": {
        "fault": ("charge", "audio", "Wi-Fi|Bluetooth", "keys"),
        "country": ("Paris|Lyon", "Tokyo|Osaka", "Toronto|Montreal", "Rome|Milan"),
        "sharer": ("mother|father", "son|daughter", "wife|husband", "brother|sister"),
        "returning": ("first order|never shopped", "for years|fifth order"),
        "leaving": ("keep shopping|staying", "competitor|elsewhere"),
        "wait": (r"(\d+|ten) minutes", "hours", "days"),
    },
    "orders": {
        "country": ("Berlin|Munich", "Madrid|Barcelona", "Sydney|Melbourne", "Mumbai|Delhi"),
        "interest": ("tennis|swimming", "piano|singing", "baking|pasta", "roses|herbs"),
        "drop_off": ("house|apartment", "office|employer", "next door"),
        "weekend": ("(Mon|Tues|Wednes|Thurs|Fri)day", "(Satur|Sun)day"),
        "returning": ("first", "every month|past orders"),
        "age": ("aged? 1[3-9]", r"aged? [45]\d", r"aged? [78]\d"),
    },
    "agent-steps": {
        "language": (r"\w+\.py", r"\w+\.rs", r"\w+\.js", r"\w+\.rb"),
        "concern": ("bill|spend", "attackers|hackers", "by (Friday|noon)", "understand|anyone can follow"),
        "provider": ("AWS", "Azure", "GCP"),
        "online": ("offline|unreachable", "online|reachable"),
        "over_budget": ("within|left", "exceeded|past"),
        "progress": ("(5|10)%", "50%", r"9\d%"),
    },
}


def text_of(state):
    """An order's values become clauses. Its keys answer nothing."""
    return ", ".join(map(text_of, state.values())) if isinstance(state, dict) else str(state)


def mentions(pattern, text):
    return re.search(rf"(?<![\w.])({pattern})(?!\w)", text, re.IGNORECASE) is not None


def readings(name, id, question, text):
    """Every answer that the text supports. Exactly one means that the state is neither silent nor ambiguous."""
    if id in SUBJECTS[name]:
        clauses = [c for c in re.split(r"[.,:]\s", text.lower()) if re.search(rf"\b({SUBJECTS[name][id]})", c)]
        return [not re.search(NEGATION, clause) for clause in clauses]
    options = list(question.get("criteria", (False, True)))
    answers = range(len(options)) if question["type"] == "score" else options
    patterns = EVIDENCE[name].get(id, options)
    return [answer for answer, pattern in zip(answers, patterns, strict=True) if mentions(pattern, text)]


class LabelTest(unittest.TestCase):
    def test_each_state_supports_its_label_and_no_other_answer(self):
        for name in (*NAMES, "messages"):
            for row in map(json.loads, (ROOT / "datasets" / f"{name}.jsonl").read_text().splitlines()):
                text = text_of(row["state"])
                for id, question in row["questions"].items():
                    self.assertEqual(readings(name, id, question, text), [row["expected"][id]], (row["id"], id, text))

    def test_compound_labels_follow_from_the_plain_ones(self):
        for name, rows in parse(generate("--questions", "256", "--states", "12")[1]).items():
            for row in rows:
                for id in list(row["questions"])[32:]:
                    form, *facts = id.split(".")
                    claims = claims_in(row["questions"][id]["instructions"])
                    truths = [holds(name, row, fact, claim) for fact, claim in zip(facts, claims, strict=True)]
                    which = ("neither", "second only", "first only", "both")[2 * truths[0] + truths[1]]
                    answer = {"which": which, "both": all(truths), "count": sum(truths)}[form]
                    self.assertEqual(row["expected"][id], answer, (row["id"], row["questions"][id]))


def claims_in(instructions):
    body = re.sub(r"^.*?(: |both that )|(\. Which of them hold)?[.?]$", "", instructions)
    return re.split(r"; | and that |\. Second(?: claim)?: ", body)


def holds(name, row, fact, claim):
    question, expected = row["questions"][fact], row["expected"][fact]
    if question["type"] == "noul":
        denial = NEGATION if fact in SUBJECTS[name] else f"{EVIDENCE[name][fact][0]}|first-time|stay|midweek"
        return mentions(denial, claim) != expected
    return mentions(question["criteria"][expected] if question["type"] == "score" else expected, claim)
