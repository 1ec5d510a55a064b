"""From Kafka records to rows."""
