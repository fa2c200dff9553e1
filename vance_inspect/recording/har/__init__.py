"""HAR files: the dialects that are read, and Chrome's, which is also written."""
