"""The IPython side: the two magics, and the hooks that bracket a task cell."""
