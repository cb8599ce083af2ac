"""Running notebooks unattended, and gating them in guarded scratch copies."""
