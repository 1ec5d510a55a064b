-- One trip as received. Its times are the city's; ingest_time is UTC.
CREATE TABLE ods_trips (
    source VARCHAR,
    trip_id VARCHAR,              -- Null for a file's row
    city VARCHAR,
    driver_id VARCHAR,            -- Or else the vendor
    rider_id VARCHAR,
    pickup_time TIMESTAMP,
    dropoff_time TIMESTAMP,
    clock_shift_min INTEGER,      -- By how much the clocks went forward during the trip. Only older releases set it
    pickup_latitude DOUBLE,
    pickup_longitude DOUBLE,
    dropoff_latitude DOUBLE,
    dropoff_longitude DOUBLE,
    pickup_zone INTEGER,
    dropoff_zone INTEGER,
    passenger_count BIGINT,
    trip_distance DOUBLE,         -- Miles
    payment_type VARCHAR,
    fare_amount DECIMAL(18, 2),
    tip_amount DECIMAL(18, 2),
    tolls_amount DECIMAL(18, 2),
    total_amount DECIMAL(18, 2),
    currency VARCHAR,
    ingest_time TIMESTAMP,
    batch BIGINT
);
