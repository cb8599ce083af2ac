"""What Spark is asked for besides hashes, on classic and Connect sessions alike."""
