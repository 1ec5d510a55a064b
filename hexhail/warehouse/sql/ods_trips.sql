-- One trip as received. Its times are the city's; ingest_time is UTC. Amounts are in the currency's major unit.
CREATE TABLE ods_trips (
    source VARCHAR,
    trip_id VARCHAR,              -- Null for a file's row
    city VARCHAR,
    driver_id VARCHAR,            -- Or else the vendor
    rider_id VARCHAR,
    pickup_time TIMESTAMP,
    dropoff_time TIMESTAMP,
    clock_shift_min INTEGER,      -- By how much the clocks went forward during the trip. Only migrated rows have it
    pickup_latitude DOUBLE,
    pickup_longitude DOUBLE,
    dropoff_latitude DOUBLE,
    dropoff_longitude DOUBLE,
    pickup_zone INTEGER,
    dropoff_zone INTEGER,
    passenger_count BIGINT,
    trip_distance DOUBLE,         -- Miles
    payment_type VARCHAR,
    fare_amount DECIMAL(18, 3),
    tip_amount DECIMAL(18, 3),
    tolls_amount DECIMAL(18, 3),
    total_amount DECIMAL(18, 3),
    currency VARCHAR,
    ingest_time TIMESTAMP,
    batch BIGINT,
    -- The city's offsets from UTC. They are kept only near a change of the clocks, and if the source gave an instant.
    pickup_offset_min INTEGER,
    dropoff_offset_min INTEGER,
    -- Whose codes payment_type is in. It is null in a migrated row, whose codes are taken for New York's.
    layout VARCHAR,
    -- Only Hexhail's own rides have the rest.
    ride_id VARCHAR,
    metadata VARCHAR,             -- JSON
    distance_source VARCHAR,
    fare_lines STRUCT(name VARCHAR, amount DECIMAL(18, 3))[],  -- They add up to fare_amount. Null in a migrated row
    is_hail BOOLEAN,
    stop_count INTEGER,           -- Between the pickup and the drop-off
    is_shared BOOLEAN             -- The rider agreed to share, whether or not anyone else rode
);
