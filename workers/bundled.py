"""Files that stand at the root of a checkout, and beside the code in a wheel."""

from pathlib import Path

_IN_WHEEL = Path(__file__).with_name("_bundled")
_ROOT = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[1]

APP_MANIFEST = _ROOT / "app.yml"
MIGRATIONS = _ROOT / "migrations"
