"""Whatever a command did to a checkout, the next one finds it as if it were fresh."""

import os
import random
import subprocess

import pytest

from tests.support.repos import Executable, Link, open_workspace

FILES = {
    "a.py": "one\n",
    "run": Executable("x"),
    "link": Link("a.py"),
    "src/a.py": "two\n",
    "src/deep/b.py": "three\n",
    "lib/a.py": "2wo\n",
}
MISCHIEF = (
    "cp -p a.py ../kept && echo 1ne >a.py && touch -r ../kept a.py && rm ../kept",
    "mv src moved && mv lib src && mv moved lib",
    "rm -r src && ln -s $OUTSIDE src",
    "rm a.py && mkdir a.py && touch a.py/x",
    "rm link && echo x >link",
    "ln -sf run link",
    "ln src/a.py twin",
    "chmod +x a.py; chmod -x run",
    "chmod 500 src/deep",
    "mkdir -p src/__pycache__/x .git && chmod 000 src/__pycache__",
    "mkfifo pipe",
    "mv ./* $OUTSIDE/away/ && rm -rf $OUTSIDE/away/*",
    "chmod 700 .",
    "touch ../left && mv ../repo ../moved",
)


def described(folder):
    def describe(path):
        content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        return path.lstat().st_mode, content, path.is_dir() or path.lstat().st_nlink

    return {path.relative_to(folder): describe(path) for path in (folder, *folder.rglob("*"))}


@pytest.mark.parametrize("seed", range(len(MISCHIEF)))
def test_a_used_checkout_equals_a_fresh_one(tmp_path, seed):
    workspace = open_workspace(tmp_path, FILES)
    chance = random.Random(seed)
    changes = {"a.py": b"1\n", "src/deep/b.py": None, "new/c.py": b"4\n", "lib/a.py": None}
    used = workspace.checkout(workspace.tree)
    outside = tmp_path / "outside"
    (outside / "away").mkdir(parents=True)
    for command in (MISCHIEF[seed], *chance.sample(MISCHIEF, 3)):
        subprocess.run(
            f"OUTSIDE={outside}; {command}", shell=True, cwd=used.path, capture_output=True
        )
        some = dict(chance.sample(sorted(changes.items()), chance.randrange(3)))
        tree = workspace.mirror.with_files(workspace.tree, some)
        fresh = workspace.checkout(tree)
        workspace.take_back(used)
        assert workspace.checkout(tree) is used
        assert described(used.path) == described(fresh.path)
        assert [path.name for path in outside.iterdir()] == ["away"]
        assert list(used.path.parent.iterdir()) == [used.path]


def test_files_that_nothing_touched_are_not_written_again(tmp_path):
    workspace = open_workspace(tmp_path, FILES)
    used = workspace.checkout(workspace.tree, os.getuid())
    before = {name: (used.path / name).lstat().st_ctime_ns for name in FILES}
    (used.path / "a.py").write_text("changed")
    workspace.take_back(used)
    workspace.checkout(workspace.tree, os.getuid())
    after = {name: (used.path / name).lstat().st_ctime_ns for name in FILES}
    assert [name for name in FILES if before[name] != after[name]] == ["a.py"]
