"""Reading, writing and versioning the files and tables that a task declares."""
