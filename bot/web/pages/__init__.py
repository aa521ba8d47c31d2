"""The run pages, behind GitHub's sign-in and each repository's permissions."""
