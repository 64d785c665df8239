"""What runs Retold's services: a local Kafka and the container image."""
