-- Gives a file of the releases cb8aa11 and b0d700b the tables and columns of a new file, in the same order.
-- The two lack different ones, so each statement leaves a file that needs no change as it is.
ALTER TABLE ods_rides ADD COLUMN IF NOT EXISTS zone VARCHAR;
ALTER TABLE ods_rides ADD COLUMN IF NOT EXISTS booked_for TIMESTAMP;
ALTER TABLE ods_rides ADD COLUMN IF NOT EXISTS is_demand BOOLEAN;
ALTER TABLE ods_rides ADD COLUMN IF NOT EXISTS repeated_hour BOOLEAN DEFAULT false;

ALTER TABLE ods_driver_presence ADD COLUMN IF NOT EXISTS repeated_hour BOOLEAN DEFAULT false;
ALTER TABLE ods_driver_presence ADD COLUMN IF NOT EXISTS first_ms BIGINT;
ALTER TABLE ods_driver_presence ADD COLUMN IF NOT EXISTS last_ms BIGINT;
ALTER TABLE ods_driver_presence ADD COLUMN IF NOT EXISTS is_held BOOLEAN DEFAULT false;

ALTER TABLE ods_trips ADD COLUMN IF NOT EXISTS pickup_offset_min INTEGER;
ALTER TABLE ods_trips ADD COLUMN IF NOT EXISTS dropoff_offset_min INTEGER;
ALTER TABLE ods_trips ADD COLUMN IF NOT EXISTS layout VARCHAR;

ALTER TABLE kafka_offsets ADD COLUMN IF NOT EXISTS landmark VARCHAR;

CREATE TABLE IF NOT EXISTS order_changes (source VARCHAR, trip_id VARCHAR, at_ms BIGINT);
ALTER TABLE order_changes ADD COLUMN IF NOT EXISTS server BIGINT;
ALTER TABLE order_changes ADD COLUMN IF NOT EXISTS log_position BIGINT[];
ALTER TABLE order_changes ADD COLUMN IF NOT EXISTS batch BIGINT DEFAULT 0;
ALTER TABLE order_changes ADD COLUMN IF NOT EXISTS arrival BIGINT DEFAULT 0;

CREATE TABLE IF NOT EXISTS truncations (source VARCHAR, at_ms BIGINT);
ALTER TABLE truncations ADD COLUMN IF NOT EXISTS server BIGINT;
ALTER TABLE truncations ADD COLUMN IF NOT EXISTS log_position BIGINT[];
ALTER TABLE truncations ADD COLUMN IF NOT EXISTS batch BIGINT DEFAULT 0;
ALTER TABLE truncations ADD COLUMN IF NOT EXISTS arrival BIGINT DEFAULT 0;

CREATE TABLE IF NOT EXISTS ride_drivers (
    trip_id VARCHAR, sequence BIGINT, at_ms BIGINT, driver_id VARCHAR, batch BIGINT
);

CREATE TABLE city_zones (city VARCHAR, time_zone VARCHAR);
