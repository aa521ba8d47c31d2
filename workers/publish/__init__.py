"""Every write to GitHub, and the text that it carries."""
