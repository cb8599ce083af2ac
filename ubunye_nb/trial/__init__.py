"""Running notebooks at a git ref and as they are now, in a scratch folder, and gating them."""
