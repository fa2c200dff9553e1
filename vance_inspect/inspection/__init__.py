"""The pipeline: events go in, annotated entries come out. No I/O, no clock."""
