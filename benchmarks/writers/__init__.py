"""Three Kafka clients that play the same kind of script.

Each is run with the brokers, the topics joined by commas, and the script's path. A line of a script has
fields that are separated by tabs, and the first says what to do:

- `open`, a codec and a transactional id, which may be empty: make a producer.
- `send`, a key, a time and a value: write that record to each topic.
- `begin`, `commit` and `abort`: the same for a transaction. Its records are stored before it is aborted.
- `close`: wait until all records are stored.
"""
