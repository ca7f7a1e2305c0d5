"""A whole head as label volumes: the embedded one, or the user's."""
