"""What a user is told when a file cannot be read or written."""


def file_problem(error: OSError) -> str:
    path = error.filename2 or error.filename or "a file"
    return f"Cannot use {path}: {error.strerror}. Check it, and try again."
