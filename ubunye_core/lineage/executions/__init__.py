"""What each cell that a kernel ran read and wrote, whether or not it left a receipt."""
