#!/usr/bin/env python3
"""Count the tests of a run of CTest, and say why any were skipped.

An entry that prints TAP counts as the tests that it reports, and any other entry as one test.
"""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

TAP_LINE = re.compile(r"^(ok|not ok) [-\d].*?(?: # skip ?(.*))?$", re.MULTILINE | re.IGNORECASE)
# CI often makes a shallow clone, and the kept outcomes of the release then stand in for its build.
TOLERATED = "needs the history, which a shallow clone lacks"


def outcomes_of(entry: ElementTree.Element) -> list[tuple[str, str]]:
    """Each test's outcome, with the reason if that is "skipped"."""
    outcomes = []
    for line in TAP_LINE.finditer(entry.findtext("system-out", "")):
        if line[1] != "ok":
            outcomes.append(("failed", ""))
        else:
            outcomes.append(("passed", "") if line[2] is None else ("skipped", line[2]))

    # An entry can also time out, fail between its tests, or not be run because its build failed.
    has_skipped = entry.find("skipped[@message='SKIP_RETURN_CODE=77']") is not None
    if entry.get("status") == "run" or (has_skipped and outcomes):
        return outcomes or [("passed", "")]
    return outcomes if ("failed", "") in outcomes else [*outcomes, ("failed", "")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="what ctest --output-junit wrote")
    parser.add_argument("--everyday", action="store_true", help="say what --all would add")
    parser.add_argument("--strict", action="store_true", help="fail if a test was skipped")
    arguments = parser.parse_args()

    entries = ElementTree.parse(arguments.results).iter("testcase")
    outcomes = [outcome for entry in entries for outcome in outcomes_of(entry)]
    counts = Counter(outcome for outcome, _ in outcomes)
    reasons = Counter(reason for outcome, reason in outcomes if outcome == "skipped")

    print(f"\n{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    for reason, count in reasons.most_common():
        print(f"{count:6} skipped: {reason}")
    if arguments.everyday:
        print("scripts/test --all also lints, and repeats tests on other builds and file systems.")
    if arguments.strict and reasons.keys() - {TOLERATED}:
        print("In CI, no test may be skipped.")
        return 1
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
