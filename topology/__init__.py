"""Settings, topics and the runners that connect the processors to Kafka."""
