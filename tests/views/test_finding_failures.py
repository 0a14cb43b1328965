"""Each shape of report gives its test, its file, its message and the project's own frame.

The logs are made up, in the forms that the named runners print.
"""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offcut.delivery import Budget
from offcut.delivery._analysis.failures.inventory import take_inventory
from offcut.delivery._analysis.scanner import sample_of
from offcut.delivery._analysis.transcript import Transcript
from support.common import fitted

RULE = "-" * 70

# For each runner: a log with one failure, a part of its name, its file, its own frame, and parts of its message.
REPORTS = {
    "jest, which lists its failures twice": (
        2
        * """
        FAIL test/cart.test.js
          \u25cf cart \u203a adds tax

            expect(received).toBe(expected)

            Expected: 21
            Received: 19

            > 4 |   expect(total()).toBe(21);
                |                   ^

              at Object.toBe (test/cart.test.js:4:19)

        Summary of all failing tests
        """
        + "Test Suites: 3 failed, 3 total\n        Tests: 1 failed, 1 total",
        ("adds tax", "test/cart.test.js", "test/cart.test.js:4", "Expected: 21", "Received: 19"),
    ),
    "vitest": (
        """
         \u276f test/cart.test.ts (2 tests | 1 failed) 5ms
           \u00d7 adds tax 3ms
             \u2192 rate is not defined

         FAIL  test/cart.test.ts > cart > adds tax
        ReferenceError: rate is not defined
         \u276f total src/cart.ts:8:3
         \u276f test/cart.test.ts:4:9

              Tests  1 failed | 1 passed (2)
        """,
        ("adds tax", "test/cart.test.ts", "src/cart.ts:8", "rate is not defined"),
    ),
    "mocha, with a message that loses its indent": (
        """
            1) adds tax
          1 failing

          1) cart
               totals
                 adds tax:
             Error: no rate for

        Atlantis
              at total (lib/cart.js:8:3)
              at Context.<anonymous> (test/cart.js:4:9)
              at process.processImmediate (node:internal/timers:483:21)
        """,
        ("cart totals adds tax", "test/cart.js", "lib/cart.js:8", "no rate for Atlantis"),
    ),
    "RSpec, with a pending example": (
        """
        Pending: (Failures listed here are expected)

          1) Cart ships
             # Not yet implemented

        Failures:

          1) Cart adds tax
             Failure/Error: expect(total).to eq 21

               expected: 21
                    got: 19
             # ./spec/cart_spec.rb:4:in `block'
             # ./spec/support/clock.rb:9:in `block'

        2 examples, 1 failure, 1 pending
        """,
        ("Cart adds tax", "./spec/cart_spec.rb", "./spec/cart_spec.rb:4", "expected: 21 got: 19"),
    ),
    "minitest": (
        """
          1) Failure:
        CartTest#test_tax [test/cart_test.rb:4]:
        Expected: 21
          Actual: 19

        2 runs, 2 assertions, 1 failures, 0 errors, 0 skips
        """,
        ("CartTest#test_tax", "test/cart_test.rb", "test/cart_test.rb:4", "Expected: 21 Actual: 19"),
    ),
    "PHPUnit": (
        """
        There was 1 error:

        1) Shop\\CartTest::testTax
        Undefined array key 1

        /app/vendor/money/Rate.php:3
        /app/src/Cart.php:8
        /app/tests/CartTest.php:4

        ERRORS!
        Tests: 2, Assertions: 1, Errors: 1.
        """,
        ("testTax", "/app/tests/CartTest.php", "/app/src/Cart.php:8", "Undefined array key 1"),
    ),
    "Maven": (
        """
        [ERROR] Tests run: 2, Failures: 0, Errors: 1, Skipped: 0, Time elapsed: 0.1 s <<< FAILURE! - in shop.CartTest
        [ERROR] addsTax  Time elapsed: 0.01 s  <<< ERROR!
        java.lang.IllegalStateException: no rate
        \tat java.base/java.util.Optional.get(Optional.java:143)
        \tat shop.Cart.total(Cart.java:8)
        \tat shop.CartTest.addsTax(CartTest.java:4)

        [INFO] Results:
        [ERROR]   CartTest.addsTax:4 IllegalState no rate
        [ERROR] Tests run: 2, Failures: 0, Errors: 1, Skipped: 0
        """,
        ("addsTax", "CartTest.java", "Cart.java:8", "IllegalStateException: no rate"),
    ),
    "JUnit's console": (
        """
        Failures (1):
          JUnit Jupiter:CartTest:addsTax()
            => org.opentest4j.AssertionFailedError: expected: <21> but was: <19>
               org.junit.jupiter.api.Assertions.assertEquals(Assertions.java:1142)
               shop.CartTest.addsTax(CartTest.java:4)

        [         1 tests failed          ]
        """,
        ("addsTax", "CartTest.java", "CartTest.java:4", "expected: <21> but was: <19>"),
    ),
    "cargo": (
        """
             Running tests/cart.rs (target/debug/deps/cart-1f)
        test adds_tax ... FAILED

        ---- adds_tax stdout ----
        loading rates
        thread 'adds_tax' panicked at src/lib.rs:8:5:
        attempt to subtract with overflow

        failures:
            adds_tax

        test result: FAILED. 1 passed; 1 failed; 0 ignored
        """,
        ("adds_tax", "tests/cart.rs", "src/lib.rs:8", "attempt to subtract with overflow"),
    ),
    "go, with parallel subtests": (
        """
        === RUN   TestCart
        === RUN   TestCart/tax
        === PAUSE TestCart/tax
        === RUN   TestCart/ships
            cart_test.go:30: an error that is expected
        === CONT  TestCart/tax
            cart_test.go:4: got 19, want 21
        --- FAIL: TestCart (0.00s)
            --- PASS: TestCart/ships (0.00s)
            --- FAIL: TestCart/tax (0.00s)
        FAIL
        FAIL\tshop\t0.01s
        """,
        ("TestCart/tax", "shop/cart_test.go", "cart_test.go:4", "got 19, want 21"),
    ),
    "GoogleTest": (
        """
        [ RUN      ] Cart.AddsTax
        test/cart_test.cc:4: Failure
        Expected equality of these values:
          total()
            Which is: 19
          21
        [  FAILED  ] Cart.AddsTax (0 ms)
        [  FAILED  ] 1 test, listed below:
        [  FAILED  ] Cart.AddsTax

         1 FAILED TEST
        """,
        ("Cart.AddsTax", "test/cart_test.cc", "test/cart_test.cc:4", "Which is: 19 21"),
    ),
    "Catch2": (
        f"""
        {RULE}
        adds tax
        {RULE}
        test_cart.cpp:3
        {"." * 70}

        test_cart.cpp:4: FAILED:
          REQUIRE( total() == 21 )
        with expansion:
          19 == 21

        test cases: 2 | 1 passed | 1 failed
        assertions: 9 | 4 passed | 5 failed
        """,
        ("adds tax", "test_cart.cpp", "test_cart.cpp:3", "19 == 21"),
    ),
    "ava, whose reports repeat a mention": (
        """
          \u2718 [fail]: adds tax Rejected promise

          adds tax

          test.js:4

          Error: no rate

          1 test failed
        """,
        ("adds tax", "test.js", "test.js:4", "Error: no rate"),
    ),
    "tape": (
        """
        # adds tax
        ok 1 should be truthy
        not ok 2 should be equal
          ---
            operator: equal
            expected: 21
            actual:   19
            at: Test.<anonymous> (/app/test/cart.js:4:5)
          ...
        # fail  1
        """,
        ("adds tax should be equal", "/app/test/cart.js", "/app/test/cart.js:4", "expected: 21 actual: 19"),
    ),
    "TAP, with a parent that has failed only by its subtest": (
        """
        # Subtest: cart
            not ok 1 - adds tax
              ---
              error: no rate
              stack: |
                total (test/cart.js:4:5)
              ...
            1..1
        not ok 1 - cart
          ---
          exitCode: 1
          ...
        """,
        ("adds tax", "test/cart.js", "test/cart.js:4", "no rate"),
    ),
    "testthat, which prints its totals twice": (
        """
        [ FAIL 1 | WARN 0 | SKIP 0 | PASS 9 ]

        \u2500\u2500 Failure ('test-cart.R:4'): adds tax \u2500\u2500\u2500
        total() not equal to 21

        [ FAIL 1 | WARN 0 | SKIP 0 | PASS 9 ]
        """,
        ("adds tax", "test-cart.R", "test-cart.R:4", "not equal to 21"),
    ),
    "JUnit 4": (
        """
        There was 1 failure:
        1) addsTax(shop.CartTest)
        org.junit.ComparisonFailure: expected:<21> but was:<19>
        \tat org.junit.Assert.assertEquals(Assert.java:117)
        \tat shop.CartTest.addsTax(CartTest.java:4)

        FAILURES!!!
        Tests run: 2,  Failures: 1
        """,
        ("addsTax", "CartTest.java", "CartTest.java:4", "expected:<21> but was:<19>"),
    ),
    "Biome, whose cross marks no test": (
        """
        lib/cart.js:8:3 lint/correctness/noUndeclaredVariables \u2501\u2501\u2501\u2501

          \u00d7 The rate variable is undeclared.

        Found 1 error.
        """,
        ("", "lib/cart.js", "lib/cart.js:8", "The rate variable is undeclared"),
    ),
    "prove": (
        """
        #   Failed test 'adds tax'
        #   at t/cart.t line 4.
        #          got: '19'
        #     expected: '21'
        # Looks like you failed 1 test of 2.
        """,
        ("adds tax", "t/cart.t", "t/cart.t:4", "got: '19'", "expected: '21'"),
    ),
    "bun, whose title comes last": (
        """
        (pass) ships [0.10ms]
        error: no rate
              at total (/app/cart.ts:8:3)
              at <anonymous> (/app/cart.test.ts:4:9)
        (fail) adds tax [0.20ms]

        1 tests failed:
        (fail) adds tax [0.20ms]
         1 fail
        """,
        ("adds tax", "/app/cart.test.ts", "/app/cart.ts:8", "no rate"),
    ),
    "rustc": (
        """
        warning: unused import
         --> src/main.rs:1:5

        error[E0609]: no field `rate` on type `Cart`
         --> src/lib.rs:8:10
          |
        8 |     self.rate
          |          ^^^^ unknown field

        error: could not compile `shop` due to 1 previous error
        """,
        ("", "src/lib.rs", "src/lib.rs:8", "no field `rate`"),
    ),
    "mypy, which wraps its messages": (
        """
        shop/cart.py:8: error: Argument 1 to "total" has
        incompatible type "str"  [arg-type]
            total(rate)
                  ^~~~
        Found 1 error in 1 file (checked 2 source files)
        """,
        ("", "shop/cart.py", "shop/cart.py:8", 'has incompatible type "str"'),
    ),
    "ninja, whose failed step is no test": (
        """
        FAILED: out/cart.o
        cc -Werror -c cart.c
        cart.c:8:3: error: no member named 'rate'
        cart.c:2:1: note: declared here
        ninja: build stopped: subcommand failed.
        """,
        ("", "cart.c", "cart.c:8", "no member named 'rate'"),
    ),
    "a linker": (
        "/usr/bin/ld: /app/cart.c:8: undefined reference to `rate'\ncollect2: error: ld returned 1 exit status",
        ("", "/app/cart.c", "/app/cart.c:8", "undefined reference to `rate'"),
    ),
}
CRASHES = {
    "/src/bed.js:9\n  water(bed.rows);\n            ^\n\nTypeError: bed is null\n    at plant (/src/bed.js:9:13)\n\n"
    "Node.js v20.1.0": "TypeError: bed is null\n    at plant (/src/bed.js:9:13)",
    "panic: runtime error: nil map\n\ngoroutine 9 [running]:\nshop.Total(0x1)\n\t/app/cart.go:8 +0x1": "panic",
    "thread 'deep' has overflowed its stack": "overflowed",
    "!!!!!!!! _pytest.outcomes.Exit: the database is gone !!!!!!!!": "the database is gone",
    "sh: line 1: 41 Segmentation fault      (core dumped) ./tests": "Segmentation fault",
    "\u23af\u23af\u23af Unhandled Rejection \u23af\nTypeError: no rate\n \u276f cart.js:8:3": "TypeError: no rate",
    "cannot open the database\nFAIL\tshop/db\t0.003s": "cannot open the database",
    "[ RUN      ] Cart.Hangs": "Cart.Hangs",
}


def inventory_of(log):
    return take_inventory(Transcript("stdout", sample_of(log.encode(), Budget()), True, kind="log"))


def log_of(runner):
    return textwrap.dedent(REPORTS[runner][0]).strip("\n") + "\n"


def assert_is_found(runner, failure):
    name, file, place, *message = REPORTS[runner][1]
    assert name in failure.report.name and bool(name) == bool(failure.report.name)
    assert failure.file.endswith(file) and "{}:{}".format(*failure.place) == place
    assert all(part in failure.text for part in message), failure.text


@pytest.mark.parametrize("runner", REPORTS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "  \n"])
def test_a_failure_is_found_once_with_its_parts(runner, line_end):
    inventory = inventory_of(log_of(runner).replace("\n", line_end))
    [failure] = inventory.failures
    assert_is_found(runner, failure)
    assert failure.file == REPORTS[runner][1][1]
    assert inventory.certainty == "exact" and inventory.totals.failures in (1, None) and not inventory.crashes


@pytest.mark.parametrize("prefix", ["{}:test: ", "{}-1  | ", "[{}] "])
def test_the_reports_of_jobs_whose_lines_are_interleaved_are_whole(prefix):
    runners = {"api": "PHPUnit", "web": "cargo"}
    jobs = [[prefix.format(job) + line for line in log_of(runner).splitlines()] for job, runner in runners.items()]
    lines = [line for pair in zip(*jobs, strict=False) for line in pair]
    php, rust = sorted(inventory_of("\n".join(lines)).failures, key=lambda failure: failure.report.unit)
    assert_is_found("PHPUnit", php)
    assert_is_found("cargo", rust)


@pytest.mark.parametrize("crash", CRASHES)
def test_what_has_ended_a_run_comes_first(crash):
    failures = "".join(f"--- FAIL: TestRow{n} (0.00s)\n    rows_test.go:9: no route\n" for n in range(400))
    shown = fitted(f"{failures}{crash}\n", "runner", 1)
    assert CRASHES[crash] in shown.partition("[... failures by file")[0] and "[... 400 failures like this" in shown


def test_a_crash_in_a_tests_own_output_is_none_of_the_runs():
    assert not inventory_of("____ test_child ____\nE   assert 139 == 0\nSegmentation fault\n").crashes


def test_packages_that_share_names_are_counted_apart():
    package = "--- FAIL: TestNew (0.00s)\n    x_test.go:3: nil\nFAIL\nFAIL\tshop/{}\t0.01s\n"
    failures = inventory_of(package.format("a") + package.format("b")).failures
    assert [failure.file for failure in failures] == ["shop/a/x_test.go", "shop/b/x_test.go"]


ALL_LINES = sorted({line for log in (*map(log_of, REPORTS), *CRASHES) for line in log.split("\n")})


@given(st.lists(st.sampled_from(ALL_LINES), min_size=1, max_size=40), st.integers(150, 1500))
def test_any_mixture_of_reports_gives_only_the_logs_own_lines_and_markers(lines, tokens):
    steps = [f"step {n}" for n in range(2000)]
    shown = fitted("\n".join([*steps, *lines]) + "\n", "runner", 1, tokens=tokens)
    others = set(shown.split("\n")) - {*steps, *lines, ""}
    assert all(line.startswith(("[... ", "[offcut] ")) or "bytes omitted ...]" in line for line in others)
