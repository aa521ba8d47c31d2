from workers.domain.results import Status

CASES = """
import unittest

class Cases(unittest.TestCase):
    def test_passes(self): self.id = self.test_case = 7
    def test_fails(self): self.assertEqual(1, 2)
    @unittest.skip("later")
    def test_skipped(self): pass
    @unittest.expectedFailure
    def test_expected(self): self.fail()
    @unittest.expectedFailure
    def test_unexpected(self): pass
    def test_parts(self):
        for number in (1, 2):
            with self.subTest(number=number):
                self.assertEqual(number, 2)

class Fixture(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no fixture")
    def test_never(self): pass

if __name__ == "__main__":
    unittest.main()
"""
FILES = {"tests/test_cases.py": CASES, "tests/test_broken.py": "import unittest, absent_module\n"}
DJANGO = {
    "requirements.txt": "django\npsycopg[binary]\n",
    "manage.py": """
import os, sys
from django.core.management import execute_from_command_line
os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
execute_from_command_line(sys.argv)
""",
    "settings.py": """
import os
SECRET_KEY = "test"
INSTALLED_APPS = ["shop"]
DATABASES = {"default": {
    "ENGINE": "django.db.backends.postgresql", "NAME": os.environ["POSTGRES_DB"],
    "USER": os.environ["POSTGRES_USER"], "HOST": os.environ["DB_HOST"],
}}
""",
    "shop/__init__.py": "",
    "shop/migrations/__init__.py": "",
    "shop/models.py": """
from django.db import models
class Item(models.Model):
    name = models.TextField()
""",
    "shop/tests.py": """
from django.db import connection
from django.test import TestCase
from shop.models import Item
class Items(TestCase):
    def test_saved(self):
        Item.objects.create(name="tea")
        self.assertEqual((connection.vendor, Item.objects.count()), ("postgresql", 1))
""",
    ".github/workflows/ci.yml": """
on: push
jobs:
  test:
    runs-on: ubuntu-latest
    services:
      db:
        image: postgres:16
        env: {POSTGRES_USER: shop, POSTGRES_DB: shop}
    steps:
      - run: pip install -r requirements.txt
      - run: python manage.py test --failfast
        env: {DB_HOST: db}
""",
}


def test_every_outcome_is_recorded_with_fail_fast_off(set_up):
    result = set_up(FILES, checks={"test": "python3 -m unittest discover -f -s tests"}).check()
    assert result.tests == {
        "test_broken": Status.UNLOADABLE,
        "test_cases.Cases.test_passes": Status.PASSED,
        "test_cases.Cases.test_fails": Status.FAILED,
        "test_cases.Cases.test_skipped": Status.SKIPPED,
        "test_cases.Cases.test_expected": Status.SKIPPED,
        "test_cases.Cases.test_unexpected": Status.FAILED,
        "test_cases.Cases.test_parts": Status.FAILED,
        "test_cases.Fixture": Status.FAILED,
    }
    assert set(result.files.values()) == set(FILES)
    assert "No module named 'absent_module'" in result.failures["test_broken"]
    assert "number=1" in result.failures["test_cases.Cases.test_parts"]


def test_a_script_may_run_one_test_without_a_suite(set_up):
    script = CASES.replace("unittest.main()", "unittest.TextTestRunner().run(Cases('test_passes'))")
    result = set_up({"run.py": script}, checks={"test": "python run.py"}).check()
    assert list(result.tests.values()) == [Status.PASSED]


def test_listed_ids_and_files_select_tests(set_up):
    project = set_up(FILES)
    wanted = "test_cases.Cases.test_fails"
    assert wanted in project.list_tests()
    assert list(project.run("python", "-m", "unittest", wanted).failures) == [wanted]
    assert list(project.check(only=[wanted]).tests) == [wanted]
    assert list(project.check(only=["tests/test_broken.py"]).tests) == ["test_broken"]


def test_a_script_that_calls_unittest_gives_results_too(set_up):
    result = set_up(FILES, setup=[], checks={"test": "python3 tests/test_cases.py"}).check()
    assert result.tests["__main__.Cases.test_passes"] is Status.PASSED


def test_a_timeout_names_the_test_that_hung(set_up):
    source = """
import time, unittest
class Slow(unittest.TestCase):
    def test_hangs(self): time.sleep(600)
"""
    project = set_up({"test_slow.py": source})
    ran = project.run("python", "-m", "unittest", seconds=3)
    assert ran.result.timed_out
    assert "never ended" in ran.failures["test_slow.Slow.test_hangs"]


def test_the_hash_seed_is_fixed(set_up):
    project = set_up(FILES)
    first, second = (project.run("python", "-c", "print(hash('a'))") for _ in range(2))
    assert int(first.result.output) == int(second.result.output)


def test_a_django_application_gets_its_migration_and_passes_on_postgresql(set_up):
    project = set_up(DJANGO)
    (generator,) = project.environment.plan.generators
    ran = project.run(*generator.command.split(), keep_changes=True)
    mirror = project.workspace.mirror
    (change,) = mirror.changes(project.tree(), ran.tree)
    assert change.path == "shop/migrations/0001_initial.py"
    result = project.check({change.path: mirror.read(ran.tree, change.path).decode()})
    assert result.tests == {"shop.tests.Items.test_saved": Status.PASSED}


def test_djangos_parallel_runner_outlives_a_failure_and_runs_chosen_tests_last(set_up):
    tests = """
from django.test import SimpleTestCase
class A(SimpleTestCase):
    def test_new(self): pass
    def test_red(self): self.fail("Not so.")
class B(SimpleTestCase):
    @classmethod
    def setUpClass(cls): __import__("time").sleep(0.1); super().setUpClass()
    def test_green(self): pass
class C(SimpleTestCase):
    def test_parts(self):
        with self.subTest(): pass
        with self.subTest(): self.skipTest("Not here.")
class D(SimpleTestCase):
    @classmethod
    def setUpClass(cls): raise __import__("unittest").SkipTest
    def test_one(self): pass
    def test_two(self): pass
"""
    files = {name: DJANGO[name] for name in ("requirements.txt", "manage.py", "shop/__init__.py")}
    files |= {"settings.py": "SECRET_KEY = 'test'", "shop/tests.py": tests}
    project = set_up(files, checks={"test": "python manage.py test --parallel 2"})
    result = project.check(last=["shop/tests.py::test_new"])
    assert (len(result.tests), result.cut_short) == (6, False)
    serial = project.check(only=["shop/tests.py"])
    assert (result.tests, result.skips) == (serial.tests, serial.skips)
    assert "Not so." in result.failures["shop.tests.A.test_red"]
    alone = project.check(only=["shop/tests.py::B"])
    assert list(alone.tests) == ["shop.tests.B.test_green"]
    assert (result.is_serial, alone.is_serial) == (False, True)
    # A file's time holds that of its classes' fixtures.
    assert min(it.seconds_by_file["shop/tests.py"] for it in (result, alone)) >= 0.1
