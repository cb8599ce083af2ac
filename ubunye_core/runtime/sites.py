"""Which statement of the user's code shows or writes something."""


def current_site() -> str | None:
    """Return the digest of the user's statement that this thread is running."""
    return None
