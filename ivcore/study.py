"""The `Study` folder."""
