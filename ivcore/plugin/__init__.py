"""The interfaces that plugins implement, and how installed ones are found."""
