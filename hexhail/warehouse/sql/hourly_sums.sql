-- Internal. Whole numbers, so that the order in which trips come and go cannot change an average.
CREATE TABLE IF NOT EXISTS hourly_sums (
    city VARCHAR,
    hour_window TIMESTAMP,
    repeated_hour BOOLEAN,
    payment_type INTEGER,
    currency VARCHAR,
    trips BIGINT,
    passengers HUGEINT,
    micro_miles HUGEINT,
    centi_minutes HUGEINT,
    with_minutes BIGINT,
    revenue DECIMAL(38, 3),
    fares DECIMAL(38, 3),
    with_fare BIGINT,
    centi_tip_rates HUGEINT,
    with_tip_rate BIGINT,
    milli_fares_per_mile HUGEINT,
    with_fare_per_mile BIGINT
);

CREATE OR REPLACE TEMP TABLE hourly_changes AS
SELECT city, date_trunc('hour', pickup_time) AS hour_window, repeated_hour, payment_type, currency, sign,
    count(*) FILTER (is_trip(source)),
    sum(ifnull(passenger_count, 0)),
    sum((trip_distance * 1e6)::BIGINT),
    ifnull(sum((trip_duration_min * 100)::BIGINT), 0),
    count(trip_duration_min),
    sum(total_amount),
    ifnull(sum(fare_amount) FILTER (is_trip(source)), 0),
    count(fare_amount) FILTER (is_trip(source)),
    ifnull(sum((tip_rate_pct * 100)::BIGINT), 0),
    count(tip_rate_pct),
    ifnull(sum((fare_per_mile * 1000)::BIGINT), 0),
    count(fare_per_mile)
FROM trip_changes GROUP BY ALL;

CREATE OR REPLACE TEMP TABLE changed_hours AS SELECT DISTINCT city, hour_window FROM hourly_changes;

CREATE OR REPLACE TEMP TABLE new_sums AS
SELECT city, hour_window, repeated_hour, payment_type, currency,
    sum(sign * COLUMNS(* EXCLUDE (city, hour_window, repeated_hour, payment_type, currency, sign)))
FROM (
    SELECT city, hour_window, repeated_hour, payment_type, currency, 1 AS sign,
        * EXCLUDE (city, hour_window, repeated_hour, payment_type, currency)
    FROM hourly_sums SEMI JOIN changed_hours USING (city, hour_window)
    UNION ALL
    FROM hourly_changes
)
GROUP BY ALL HAVING sum(sign * trips) > 0 OR sum(sign * revenue) > 0;

DELETE FROM hourly_sums WHERE (city, hour_window) IN (FROM changed_hours);

INSERT INTO hourly_sums FROM new_sums;
