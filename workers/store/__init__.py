"""The SQL records, which are the truth about every delivery, job and run."""
