"""Rules that a frame must keep. `rules` is light; `judging` needs the frame's library."""
