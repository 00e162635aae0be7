"""The `ivcore` command."""
