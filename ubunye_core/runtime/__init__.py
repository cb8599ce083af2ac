"""One run of a task, from preparing its inputs to saving its receipt."""
