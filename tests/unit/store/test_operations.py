"""The same operation id, twice."""

from unittest.mock import Mock

import pytest
from sqlalchemy import select

from workers.domain.errors import RefusedError, TransientError
from workers.store.audit import Auditor
from workers.store.operations import Operations
from workers.store.records import AuditRow
from workers.store.threads import ensure_repository


@pytest.fixture
def operations(database, repository):
    return Operations(database, Auditor(repository, "maintainer"))


def outcomes(database):
    with database.read() as session:
        return session.scalars(select(AuditRow.outcome).order_by(AuditRow.id)).all()


def fail(operations, key, error, **options):
    with pytest.raises(error):
        operations.ensure("pull.open", key, "branch", Mock(side_effect=error("no")), **options)


def test_a_repeat_gets_the_first_result_with_no_call_but_another_repository_does_not(
    database, operations
):
    create, find = Mock(side_effect=[12, 13]), Mock()
    with database.write() as session:
        others = Operations(database, Auditor(ensure_repository(session, 8, 80, "globex/shop")))

    results = [
        ops.ensure("pull.open", "key", "branch", create, find)
        for ops in (operations, operations, others)
    ]

    assert (results, find.call_count, outcomes(database)) == (["12", "12", "13"], 0, ["done"] * 2)


def test_an_unanswered_try_is_looked_for_before_a_second(database, operations):
    for key, found, result in (("landed", 12, "12"), ("lost", None, "13")):
        fail(operations, key, TransientError)
        assert outcomes(database)[-1] == "unconfirmed"
        find = Mock(return_value=found)
        assert operations.ensure("pull.open", key, "branch", lambda: 13, find) == result

    assert outcomes(database) == ["done", "done"]


def test_the_next_look_settles_unanswered_tries_and_a_refusal_is_audited(database, operations):
    fail(operations, 1, TransientError, shows="first words")
    fail(operations, 2, TransientError, shows="later words")
    fail(operations, 3, RefusedError, shows="later words")

    operations.confirm("branch", "later words")
    operations.confirm("branch", "first words")

    assert outcomes(database) == ["not seen afterwards", "done", "refused: no"]


def test_a_change_to_our_records_is_made_once_and_a_broken_one_leaves_no_trace(
    database, operations
):
    change = Mock(side_effect=[KeyError, "started", "started again"])
    with pytest.raises(KeyError):
        operations.once("command.fix", "comment-1", "#1", change)

    results = [operations.once("command.fix", "comment-1", "#1", change) for _ in range(2)]

    assert (results, outcomes(database)) == (["started"] * 2, ["started"])
