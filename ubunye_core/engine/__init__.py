"""What is shared with ubunye-engine: its config.yaml and its rows-v1 hash."""
