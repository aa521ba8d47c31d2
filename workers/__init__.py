"""Everything that does the work behind a request."""
