"""What decides, with no Kafka and no SQL."""
