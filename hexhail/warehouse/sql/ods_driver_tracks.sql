-- A driver's first ping in each track_interval_s, which begins at interval_start_ms since the epoch.
CREATE TABLE ods_driver_tracks (
    driver_id VARCHAR,
    interval_start_ms BIGINT,
    city VARCHAR,
    ping_time TIMESTAMP,
    latitude DOUBLE,
    longitude DOUBLE,
    status VARCHAR,
    batch BIGINT
);
