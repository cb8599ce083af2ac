"""Edit notebooks at random, and count the edits that the gate and nbval catch."""
