-- A driver was available in an area during five minutes. From all pings, not from the sampled tracks.
CREATE TABLE ods_driver_presence (
    city VARCHAR, h3_area BIGINT, window_start TIMESTAMP, driver_id VARCHAR, batch BIGINT
);
