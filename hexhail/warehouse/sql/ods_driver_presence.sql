-- A driver was available in an area during five minutes. It comes from all pings, not from the sampled tracks.
CREATE TABLE ods_driver_presence (
    city VARCHAR,
    h3_area BIGINT,
    window_start TIMESTAMP,
    driver_id VARCHAR,
    batch BIGINT,
    repeated_hour BOOLEAN DEFAULT false,  -- As in ods_rides
    first_ms BIGINT,                      -- The time of the first ping
    last_ms BIGINT,                       -- The time of the last ping
    is_held BOOLEAN DEFAULT false         -- Whether a ride held the driver all that time: see held_presence.sql
);
