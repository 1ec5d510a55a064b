-- One valid trip. pickup_cell is its resolution-9 H3 cell, and payment_type a code: see macros.sql.
CREATE TABLE IF NOT EXISTS dwd_trip_events AS
SELECT * EXCLUDE (
        pickup_offset_min, dropoff_offset_min, layout,
        ride_id, metadata, distance_source, fare_lines, is_hail, stop_count, is_shared
    )
    REPLACE (NULL::INTEGER AS payment_type),
    NULL::DOUBLE AS trip_duration_min,
    NULL::VARCHAR AS time_period,
    NULL::DOUBLE AS fare_per_mile,
    NULL::DOUBLE AS tip_rate_pct,
    NULL::BIGINT AS pickup_cell,
    NULL::BOOLEAN AS repeated_hour,
    ride_id, metadata, distance_source, fare_lines, is_hail, stop_count, is_shared
FROM ods_trips LIMIT 0;

CREATE OR REPLACE TEMP TABLE former_trips AS FROM dwd_trip_events SEMI JOIN withdrawn_trips USING (source, trip_id);

DELETE FROM dwd_trip_events USING withdrawn_trips AS withdrawn
WHERE dwd_trip_events.source = withdrawn.source AND dwd_trip_events.trip_id = withdrawn.trip_id;

DELETE FROM withdrawn_trips;

-- The refresh defines new_trips: the rows of ods_trips since the last one, placed across changes of the clocks.
INSERT INTO dwd_trip_events BY NAME
SELECT * EXCLUDE (
        minutes, units, pickup_offset_min, dropoff_offset_min, layout, time_zone, clocks_moved_min, repeat_min
    )
    REPLACE (payment_type_in(layout, payment_type) AS payment_type),
    minutes AS trip_duration_min,
    calc_time_period(hour(pickup_time)) AS time_period,
    CASE WHEN trip_distance > 0 AND minutes > 0 THEN round(fare_amount::DOUBLE / (trip_distance + 0.001) * units) / units
    END AS fare_per_mile,
    CASE WHEN minutes > 0 THEN round(100 * tip_amount::DOUBLE / (total_amount::DOUBLE + 1 / (10 * units)), 2)
    END AS tip_rate_pct,
    CASE WHEN abs(pickup_latitude) <= 90 AND abs(pickup_longitude) <= 180
        AND (pickup_latitude <> 0 OR pickup_longitude <> 0)
        THEN point_to_cell(pickup_latitude, pickup_longitude)
    END AS pickup_cell
FROM (
    SELECT *, CASE WHEN is_trip(source) THEN plausible_minutes(
        calc_trip_duration_min(pickup_time, dropoff_time - to_minutes(ifnull(clock_shift_min, clocks_moved_min)))
    ) END AS minutes, minor_units(currency) AS units
    FROM new_trips WHERE is_valid_trip(pickup_time, dropoff_time, trip_distance, total_amount)
);

-- What the tables above this one add to their totals, or with a sign of -1 take from them.
CREATE OR REPLACE TEMP VIEW trip_changes AS
SELECT *, 1 AS sign FROM dwd_trip_events WHERE batch > $refreshed_batch
UNION ALL
SELECT *, -1 FROM former_trips;
