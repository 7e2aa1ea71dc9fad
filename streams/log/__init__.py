"""The append-only log between processes, embedded or on Kafka."""
