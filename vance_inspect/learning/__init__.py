"""Learns a catalog from Vancetope's Java source, with no JDK and no build."""
