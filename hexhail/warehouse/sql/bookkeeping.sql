-- One row. Each load or ingest transaction is a batch, and a refresh takes those after refreshed_batch.
CREATE TABLE warehouse_meta (
    schema_version INTEGER, last_batch BIGINT, refreshed_batch BIGINT, thresholds VARCHAR, newest_record TIMESTAMP
);

-- For landmark, see topology/kafka/landmarks.py.
CREATE TABLE kafka_offsets (topic VARCHAR, topic_id VARCHAR, partition INTEGER, next_offset BIGINT, landmark VARCHAR);

-- Trips that were corrected or deleted since the last refresh.
CREATE TABLE withdrawn_trips (source VARCHAR, trip_id VARCHAR);

-- The SHA-256 of "rider:ID" or "driver:ID", so that a late record does not bring the id back.
CREATE TABLE erased_people (digest VARCHAR);

CREATE TABLE quality_checks (run_time TIMESTAMP, check_name VARCHAR, passed BOOLEAN, detail VARCHAR);

-- From at_ms on, the ride has this driver. A null driver_id means that it has none.
CREATE TABLE ride_drivers (trip_id VARCHAR, sequence BIGINT, at_ms BIGINT, driver_id VARCHAR, batch BIGINT);

-- When each order was last changed, and when its table was truncated: see streams/truncating.py.
CREATE TABLE order_changes (
    source VARCHAR, trip_id VARCHAR, at_ms BIGINT,
    server BIGINT, log_position BIGINT[], batch BIGINT DEFAULT 0, arrival BIGINT DEFAULT 0
);

CREATE TABLE truncations (
    source VARCHAR, at_ms BIGINT,
    server BIGINT, log_position BIGINT[], batch BIGINT DEFAULT 0, arrival BIGINT DEFAULT 0
);

-- The file keeps each city's time zone, so that a refresh knows it even if its settings lack the city.
CREATE TABLE city_zones (city VARCHAR, time_zone VARCHAR);
