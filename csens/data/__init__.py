"""Tables: the bundled sets, users' files, and their encoding as numbers."""
