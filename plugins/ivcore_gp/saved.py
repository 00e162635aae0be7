"""Reading a block's saved state."""

from collections.abc import Iterator
from contextlib import contextmanager

from ivcore import UserError


@contextmanager
def restoring(backend: str) -> Iterator[None]:
    """Report arrays that are missing or malformed as damage."""
    try:
        yield
    except UserError:
        raise
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "its arrays do not match each other"
        raise UserError(f"A saved {backend} block is damaged: {cause}. Fit the emulator again.") from None
