-- Gives a file of schema 1 the tables and columns of a new file, in the same order.
-- The releases cb8aa11 and b0d700b lack different ones, so each statement passes over what is already there.
ALTER TABLE ods_rides ADD COLUMN IF NOT EXISTS zone VARCHAR;
ALTER TABLE ods_rides ADD COLUMN IF NOT EXISTS booked_for TIMESTAMP;
ALTER TABLE ods_rides ADD COLUMN IF NOT EXISTS is_demand BOOLEAN;
ALTER TABLE ods_rides ADD COLUMN IF NOT EXISTS repeated_hour BOOLEAN DEFAULT false;
ALTER TABLE ods_rides ADD COLUMN rider_digest VARCHAR;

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

CREATE TABLE IF NOT EXISTS city_zones (city VARCHAR, time_zone VARCHAR);

-- No amount changes. Schema 1 divided every ride's cents by 100, and the file does not say whether the
-- tariff of a currency such as the yen was written to suit that.
ALTER TABLE ods_trips ALTER fare_amount TYPE DECIMAL(18, 3);
ALTER TABLE ods_trips ALTER tip_amount TYPE DECIMAL(18, 3);
ALTER TABLE ods_trips ALTER tolls_amount TYPE DECIMAL(18, 3);
ALTER TABLE ods_trips ALTER total_amount TYPE DECIMAL(18, 3);
ALTER TABLE ods_trips ADD COLUMN ride_id VARCHAR;
ALTER TABLE ods_trips ADD COLUMN metadata VARCHAR;
ALTER TABLE ods_trips ADD COLUMN distance_source VARCHAR;
ALTER TABLE ods_trips ADD COLUMN fare_lines STRUCT(name VARCHAR, amount DECIMAL(18, 3))[];
ALTER TABLE ods_trips ADD COLUMN is_hail BOOLEAN;
ALTER TABLE ods_trips ADD COLUMN stop_count INTEGER;
ALTER TABLE ods_trips ADD COLUMN is_shared BOOLEAN;

-- A ride's trip_id is its id, an @ and a time. Every ride had a rider, so a ride that has none was erased.
CREATE TEMP TABLE former_rides AS
SELECT trip_id, any_value(rider_id) AS rider_id FROM ods_trips
WHERE source IN (SELECT source FROM ods_trips SEMI JOIN ods_rides USING (trip_id)) GROUP BY ALL;

UPDATE ods_trips SET
    is_hail = false,
    stop_count = 0,
    is_shared = false,
    ride_id = if(ride.rider_id IS NULL, NULL, regexp_replace(ride.trip_id, '@[0-9]+$$', '')),
    trip_id = if(ride.rider_id IS NULL, sha256(ride.trip_id), ride.trip_id)
FROM former_rides AS ride WHERE ods_trips.trip_id = ride.trip_id;

UPDATE ods_rides SET
    rider_digest = sha256('rider:' || ride.rider_id),
    trip_id = if(ride.rider_id IS NULL, sha256(ride.trip_id), ride.trip_id)
FROM former_rides AS ride WHERE ods_rides.trip_id = ride.trip_id;

DROP TABLE former_rides;

UPDATE ride_drivers SET trip_id = sha256(trip_id);

UPDATE warehouse_meta SET schema_version = 2;
