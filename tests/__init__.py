"""A package, so that a forked server finds a test's module by its full name."""
