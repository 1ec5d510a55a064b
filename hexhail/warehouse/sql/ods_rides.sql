-- One request to Hexhail, as its last event left it. Both waits count from the request.
-- A pre-booking's request_time is when its search begins, and its pickup_wait_s counts from booked_for.
CREATE TABLE ods_rides (
    trip_id VARCHAR,
    city VARCHAR,
    request_time TIMESTAMP,
    h3_area BIGINT,
    status VARCHAR,
    matched BOOLEAN,
    match_wait_s DOUBLE,
    pickup_wait_s DOUBLE,
    batch BIGINT,
    zone VARCHAR,
    booked_for TIMESTAMP,
    is_demand BOOLEAN,                    -- False for a street hail, and a pre-booking whose search has not begun
    repeated_hour BOOLEAN DEFAULT false,  -- When the clocks go back, true in the second hour with the same local time
    rider_digest VARCHAR                  -- As in erased_people, so that an erasure finds the rides that made no trip
);
