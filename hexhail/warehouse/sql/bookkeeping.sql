-- One row. Each load or ingest transaction is a batch, and a refresh takes those after refreshed_batch.
CREATE TABLE warehouse_meta (
    schema_version INTEGER, last_batch BIGINT, refreshed_batch BIGINT, thresholds VARCHAR, newest_record TIMESTAMP
);

CREATE TABLE kafka_offsets (topic VARCHAR, topic_id VARCHAR, partition INTEGER, next_offset BIGINT);

-- Trips that were corrected or deleted since the last refresh.
CREATE TABLE withdrawn_trips (source VARCHAR, trip_id VARCHAR);

-- The SHA-256 of "rider:ID" or "driver:ID", so that a late record does not bring the id back.
CREATE TABLE erased_people (digest VARCHAR);

CREATE TABLE quality_checks (run_time TIMESTAMP, check_name VARCHAR, passed BOOLEAN, detail VARCHAR);
