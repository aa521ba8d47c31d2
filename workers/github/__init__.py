"""The one GitHub client, and tolerant models of what GitHub sends."""
