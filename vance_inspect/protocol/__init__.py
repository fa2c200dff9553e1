"""What Vancetope says: envelope, message catalog, payloads, blocks and tokens."""
