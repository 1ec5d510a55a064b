CREATE TABLE IF NOT EXISTS ads_trip_efficiency (
    city VARCHAR,
    trip_date DATE,
    time_period VARCHAR,
    payment_type INTEGER,
    trip_count BIGINT,
    avg_distance_miles DOUBLE,
    avg_duration_min DOUBLE,
    avg_fare_per_mile DOUBLE,
    avg_tip_rate_pct DOUBLE,
    total_revenue DOUBLE,
    avg_trip_revenue DOUBLE,
    distance_segment VARCHAR,
    currency VARCHAR
);

CREATE OR REPLACE TEMP TABLE changed_periods AS
SELECT DISTINCT city, hour_window::DATE AS trip_date, calc_time_period(hour(hour_window)) AS time_period
FROM changed_hours;

DELETE FROM ads_trip_efficiency WHERE (city, trip_date, time_period) IN (FROM changed_periods);

INSERT INTO ads_trip_efficiency
SELECT city, trip_date, time_period, payment_type,
    sum(trips),
    round(sum(micro_miles) / nullif(sum(trips), 0) / 1e4) / 100 AS miles,
    round(sum(centi_minutes) / nullif(sum(with_minutes), 0)) / 100,
    in_one_currency(currency, mean_amount(sum(milli_fares_per_mile), 1000 * sum(with_fare_per_mile), min(currency))),
    round(sum(centi_tip_rates) / nullif(sum(with_tip_rate), 0)) / 100,
    in_one_currency(currency, sum(revenue)),
    in_one_currency(currency, mean_amount(sum(revenue), sum(trips), min(currency))),
    calc_distance_segment(miles),
    in_one_currency(currency, min(currency))
FROM (SELECT *, hour_window::DATE AS trip_date, calc_time_period(hour(hour_window)) AS time_period FROM hourly_sums)
SEMI JOIN changed_periods USING (city, trip_date, time_period)
GROUP BY city, trip_date, time_period, payment_type;
