import pytest

from tests.support.logs import job, read, sample


@pytest.mark.parametrize(
    ("name", "tests"),
    [
        (
            "pytest",
            ("tests/test_cart.py::test_sum[a - b]", "tests/test_cart.py::CartTest::test_total"),
        ),
        ("unittest", ("tests.test_cart.CartTest.test_total",)),
        ("jest", ("cart \u203a adds", "cart \u203a throws")),
        ("vitest", ("j.spec.js > cart > adds", "j.spec.js > cart > throws")),
        ("mocha", ("cart sum adds",)),
        ("node-tap", ("adds", "throws", "cart")),
        ("node-spec", ("adds", "throws", "cart")),
        ("go-v", ("TestSum", "TestSum/empty_cart")),
        ("cargo", ("sum",)),
        ("eslint", ()),
        ("rustc", ()),
    ],
)
def test_failing_tests_are_read_from_recorded_output(name, tests):
    assert read(job(sample(name))).tests == tests


@pytest.mark.parametrize(
    ("line", "test"),
    [
        (r"[gw1] [ 50%] FAILED tests\test_a.py::test_b", "tests/test_a.py::test_b"),
        ("ERROR tests/test_a.py - ImportError: no shop", "tests/test_a.py"),
        ("FAIL: test_b (shop.tests.CartTest)", "shop.tests.CartTest.test_b"),
        ("[ERROR] shop.CartTest.adds -- Time elapsed: 0.1 s <<< FAILURE!", "shop.CartTest.adds"),
        ("adds(shop.CartTest)  Time elapsed: 0.1 sec  <<< ERROR!", "shop.CartTest.adds"),
        ("CartTest > adds() FAILED", "CartTest > adds()"),
        ("rspec ./spec/cart_spec.rb:12 # Cart adds", "spec/cart_spec.rb # Cart adds"),
        ("CartTest#test_adds [test/cart_test.rb:4]:", "CartTest#test_adds"),
        (r"1) Shop\CartTest::testAdds", r"Shop\CartTest::testAdds"),
        ("  1) test adds (Shop.CartTest)", "Shop.CartTest.adds"),
        ("  Failed Shop.CartTest.Adds [12 ms]", "Shop.CartTest.Adds"),
        ("[  FAILED  ] Cart.Adds (0 ms)", "Cart.Adds"),
        ("  FAIL [   0.875s] shop cart::adds", "cart::adds"),
        ("#12 3.141 --- FAIL: TestSum (0.00s)", "TestSum"),
        ("test\tRun tests\t2026-03-01T10:15:30.1Z --- FAIL: TestSum (0.00s)", "TestSum"),
    ],
)
def test_other_runners_and_wrappers(line, test):
    assert read(line).tests == (test,)


@pytest.mark.parametrize(
    "line",
    [
        "tests/test_a.py::test_FAILED_login PASSED",
        "not ok 3 - later # TODO not written",
        "● Console",
        "ERROR: Could not install packages",
        "FAILED (failures=1)",
    ],
)
def test_what_only_looks_like_a_failing_test_is_not_one(line):
    assert read(line).tests == ()
