"""Reading the cells of a notebook, and the words on a task line."""
