"""The REST, GraphQL and git endpoints."""
