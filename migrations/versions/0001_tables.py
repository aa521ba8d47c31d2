"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("tenant", sa.BigInteger(), nullable=False),
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text()),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("operation_id", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="pk_audit"),
    )
    op.create_index("ix_audit_at", "audit", ["at"])
    op.create_index("ix_audit_run_id", "audit", ["run_id"])
    op.create_table(
        "daily_spend",
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("usd", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("day", "repository_id", name="pk_daily_spend"),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("body", sa.LargeBinary()),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("outcome", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="pk_deliveries"),
    )
    op.create_index("ix_deliveries_received_at", "deliveries", ["received_at"])
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("again", sa.Boolean(), nullable=False),
        sa.Column("lane", sa.Text()),
        sa.Column("slot", sa.Text()),
        sa.Column("lease", sa.Text()),
        sa.Column("leased_until", sa.Double()),
        sa.Column("retries", sa.BigInteger(), nullable=False),
        sa.Column("crashes", sa.BigInteger(), nullable=False),
        sa.Column("suspended_installation", sa.BigInteger()),
        sa.Column("trace", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sa.UniqueConstraint("slot", name="uq_jobs_slot"),
    )
    op.create_index("ix_jobs_queue_due_at", "jobs", ["queue", "due_at"])
    op.create_table(
        "log_cursors",
        sa.Column("app_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("not_before", sa.Double(), nullable=False),
        sa.Column("read_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("app_id", name="pk_log_cursors"),
    )
    op.create_table(
        "pauses",
        sa.Column("installation_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("installation_id", name="pk_pauses"),
    )
    op.create_table(
        "repositories",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("installation_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_repositories"),
    )
    op.create_index("ix_repositories_installation_id", "repositories", ["installation_id"])
    op.create_table(
        "flaky_tests",
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("test", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"],
            ["repositories.id"],
            name="fk_flaky_tests_repository_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("repository_id", "test", name="pk_flaky_tests"),
    )
    op.create_index("ix_flaky_tests_repository_id", "flaky_tests", ["repository_id"])
    op.create_table(
        "operations",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("audit_id", sa.BigInteger(), nullable=False),
        sa.Column("place", sa.Text()),
        sa.Column("sign", sa.Text()),
        sa.Column("result", sa.Text()),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"],
            ["repositories.id"],
            name="fk_operations_repository_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name="pk_operations"),
    )
    op.create_index("ix_operations_place", "operations", ["place"])
    op.create_index("ix_operations_repository_id", "operations", ["repository_id"])
    op.create_index("ix_operations_started_at", "operations", ["started_at"])
    op.create_table(
        "sightings",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("check_name", sa.Text(), nullable=False),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("first_commit", sa.Text(), nullable=False),
        sa.Column("last_commit", sa.Text(), nullable=False),
        sa.Column("failure", sa.Text(), nullable=False),
        sa.Column("thread_id", sa.BigInteger()),
        sa.ForeignKeyConstraint(
            ["repository_id"],
            ["repositories.id"],
            name="fk_sightings_repository_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name="pk_sightings"),
        sa.UniqueConstraint(
            "repository_id",
            "check_name",
            "place",
            "fingerprint",
            name="uq_sightings_repository_id_check_name_place_fingerprint",
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_sightings_repository_id", "sightings", ["repository_id"])
    op.create_index("ix_sightings_thread_id", "sightings", ["thread_id"])
    op.create_table(
        "threads",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger()),
        sa.Column("generation", sa.BigInteger(), nullable=False),
        sa.Column("pull_number", sa.BigInteger()),
        sa.Column("pull_state", sa.Text()),
        sa.Column("published_run_id", sa.Text()),
        sa.Column("shown_head", sa.Text()),
        sa.Column("shown_tree", sa.Text()),
        sa.Column("readied", sa.Boolean(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("read_outsiders", sa.Boolean(), nullable=False),
        sa.Column("stopped", sa.Text()),
        sa.Column("failure", sa.Text()),
        sa.Column("failing_commit", sa.Text()),
        sa.Column("obsolete", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"],
            ["repositories.id"],
            name="fk_threads_repository_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name="pk_threads"),
        sa.UniqueConstraint(
            "repository_id", "kind", "name", name="uq_threads_repository_id_kind_name"
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_threads_repository_id", "threads", ["repository_id"])
    op.create_index("ix_threads_repository_id_number", "threads", ["repository_id", "number"])
    op.create_index(
        "ix_threads_repository_id_pull_number", "threads", ["repository_id", "pull_number"]
    )
    op.create_index(
        "ix_threads_repository_id_shown_head", "threads", ["repository_id", "shown_head"]
    )
    op.create_table(
        "approvals",
        sa.Column("review_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("thread_id", SERIAL, nullable=False),
        sa.Column("approver", sa.Text(), nullable=False),
        sa.Column("tree", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["thread_id"], ["threads.id"], name="fk_approvals_thread_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("review_id", name="pk_approvals"),
    )
    op.create_index("ix_approvals_thread_id", "approvals", ["thread_id"])
    op.create_table(
        "requests",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("thread_id", SERIAL, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger()),
        sa.Column("moment", sa.Text(), nullable=False),
        sa.Column("task", sa.Text()),
        sa.Column("run_id", sa.Text()),
        sa.Column("follow_up", sa.BigInteger()),
        sa.Column("trace", sa.Text()),
        sa.ForeignKeyConstraint(
            ["thread_id"], ["threads.id"], name="fk_requests_thread_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_requests"),
        sa.UniqueConstraint("thread_id", "source", name="uq_requests_thread_id_source"),
    )
    op.create_index("ix_requests_run_id", "requests", ["run_id"])
    op.create_index("ix_requests_thread_id", "requests", ["thread_id"])
    op.create_table(
        "runs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("thread_id", SERIAL, nullable=False),
        sa.Column("generation", sa.BigInteger(), nullable=False),
        sa.Column("live_in", sa.BigInteger()),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger()),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("footing", sa.Text()),
        sa.Column("patch", sa.Text(), nullable=False),
        sa.Column("stop_reason", sa.Text()),
        sa.Column("attempt", sa.Text()),
        sa.Column("interim", sa.Text()),
        sa.Column("caught_up", sa.Boolean(), nullable=False),
        sa.Column("verdict", sa.String(32)),
        sa.Column("commit", sa.Text()),
        sa.Column("publication", sa.Text()),
        sa.Column("forgotten", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double()),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name="fk_runs_repository_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["thread_id"], ["threads.id"], name="fk_runs_thread_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_runs"),
        sa.UniqueConstraint("live_in", name="uq_runs_live_in"),
    )
    op.create_index(
        "ix_runs_listing",
        "runs",
        ["created_at", "id", "repository_id", "thread_id", "state", "verdict", "kind", "commit"],
    )
    op.create_index("ix_runs_repository_id", "runs", ["repository_id"])
    op.create_index("ix_runs_state", "runs", ["state"])
    op.create_index("ix_runs_thread_id", "runs", ["thread_id"])
    op.create_table(
        "approval_requests",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("decision", sa.String(32), nullable=False),
        sa.Column("decided_by", sa.Text()),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name="fk_approval_requests_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_approval_requests"),
    )
    op.create_index("ix_approval_requests_run_id", "approval_requests", ["run_id"])
    op.create_table(
        "charges",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("input_tokens", sa.BigInteger(), nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), nullable=False),
        sa.Column("cost_usd", sa.Double()),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name="fk_charges_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_charges"),
    )
    op.create_index("ix_charges_run_id", "charges", ["run_id"])
    op.create_table(
        "turns",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("thread_id", SERIAL, nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("messages", sa.LargeBinary(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("replaces_history", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name="fk_turns_run_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["thread_id"], ["threads.id"], name="fk_turns_thread_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_turns"),
    )
    op.create_index("ix_turns_run_id", "turns", ["run_id"])
    op.create_index("ix_turns_thread_id", "turns", ["thread_id"])
