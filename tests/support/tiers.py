"""Which tests are `slow`, so that `make test` leaves them to `make test-all`. The first rule that applies decides.

1. A test is slow if it or its module is marked `slow`.
2. It is slow if it needs the S3 server, root, or a program other than git, so the quick tier has nothing to skip.
3. It is slow if it comes after the first cases of its parametrisation.
4. It is quick if it is marked `quick`.
5. In a folder whose tests start real processes, it is slow if it is a property test, or comes after the first tests of
   its file. Each file begins with its main behaviour.
"""

from collections import Counter, defaultdict

FIRST_CASES, FIRST_CASES_WITH_PROCESSES = 3, 1
FIRST_TESTS = {
    "archive": 5,
    "clients": 2,
    "commands": 5,
    "host": 5,
    "masking": 4,
    "project": 5,
    "proxy": 5,
    "releases": 2,
    "scopes": 5,
    "stress": 2,
}
"""The folders whose tests start real processes, and how many tests of each file are quick."""


def slow_ones(items):
    cases, quick_tests = Counter(), defaultdict(set)
    for item in items:
        if item.get_closest_marker("slow") or _may_be_skipped(item):
            yield item
            continue
        most_tests = FIRST_TESTS.get(item.path.parent.name)
        cases[item.path, item.originalname] += 1
        if cases[item.path, item.originalname] > (FIRST_CASES_WITH_PROCESSES if most_tests else FIRST_CASES):
            yield item
        elif most_tests and not item.get_closest_marker("quick"):
            if getattr(item.obj, "is_hypothesis_test", False) or len(quick_tests[item.path]) == most_tests:
                yield item
            else:
                quick_tests[item.path].add(item.originalname)


def _may_be_skipped(item):
    programs = {program for marker in item.iter_markers("needs") for program in marker.args}
    return programs - {"git"} or item.get_closest_marker("skipif") or "s3_server" in item.fixturenames
