-- What older releases' files lack. Each statement leaves a file that already has it as it is.
ALTER TABLE ods_rides ADD COLUMN IF NOT EXISTS zone VARCHAR;

ALTER TABLE ods_rides ADD COLUMN IF NOT EXISTS booked_for TIMESTAMP;

-- False for a pre-booking whose search has not begun, or never did.
ALTER TABLE ods_rides ADD COLUMN IF NOT EXISTS is_demand BOOLEAN;

-- True in the second of the two hours that have the same local time when the clocks go back.
ALTER TABLE ods_rides ADD COLUMN IF NOT EXISTS repeated_hour BOOLEAN DEFAULT false;

ALTER TABLE ods_driver_presence ADD COLUMN IF NOT EXISTS repeated_hour BOOLEAN DEFAULT false;

-- The times of the first and last ping, and whether a ride held the driver all that while: see held_presence.sql.
ALTER TABLE ods_driver_presence ADD COLUMN IF NOT EXISTS first_ms BIGINT;

ALTER TABLE ods_driver_presence ADD COLUMN IF NOT EXISTS last_ms BIGINT;

ALTER TABLE ods_driver_presence ADD COLUMN IF NOT EXISTS is_held BOOLEAN DEFAULT false;

-- From at_ms on, the ride has this driver, or none.
CREATE TABLE IF NOT EXISTS ride_drivers (
    trip_id VARCHAR, sequence BIGINT, at_ms BIGINT, driver_id VARCHAR, batch BIGINT
);

-- The city's offset from UTC. It is kept only near a change of the clocks, and if the source gave an instant.
ALTER TABLE ods_trips ADD COLUMN IF NOT EXISTS pickup_offset_min INTEGER;

ALTER TABLE ods_trips ADD COLUMN IF NOT EXISTS dropoff_offset_min INTEGER;

-- Whose codes payment_type is in. Null in a row from an older release, which took all codes for New York's.
ALTER TABLE ods_trips ADD COLUMN IF NOT EXISTS layout VARCHAR;

-- When each order was last changed, and when its table was truncated: see streams/truncating.py.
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

-- Kept in the file, so that a refresh knows a city's clock even if its settings lack the city.
CREATE TABLE IF NOT EXISTS city_zones (city VARCHAR, time_zone VARCHAR);
