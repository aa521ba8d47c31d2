"""What `drafthand doctor` looks at."""
