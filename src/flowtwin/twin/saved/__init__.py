"""A twin as it is saved: its schema, the way from older formats, and the way to and from the classes in memory."""
