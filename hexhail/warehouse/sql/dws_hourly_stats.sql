CREATE TABLE IF NOT EXISTS dws_hourly_stats (
    city VARCHAR,
    hour_window TIMESTAMP,
    time_period VARCHAR,
    trip_count BIGINT,
    total_passengers BIGINT,
    avg_distance_miles DOUBLE,
    avg_duration_min DOUBLE,
    avg_fare DOUBLE,
    avg_tip_rate_pct DOUBLE,
    total_revenue DOUBLE,
    avg_fare_per_mile DOUBLE,
    credit_card_trips BIGINT,
    cash_trips BIGINT,
    surge_factor DOUBLE,
    currency VARCHAR,
    repeated_hour BOOLEAN
);

DELETE FROM dws_hourly_stats WHERE (city, hour_window) IN (FROM changed_hours);

INSERT INTO dws_hourly_stats
SELECT city, hour_window, calc_time_period(hour(hour_window)),
    sum(trips),
    sum(passengers),
    round(sum(micro_miles) / nullif(sum(trips), 0) / 1e4) / 100,
    round(sum(centi_minutes) / nullif(sum(with_minutes), 0)) / 100,
    in_one_currency(currency, mean_amount(sum(fares), sum(with_fare), min(currency))),
    round(sum(centi_tip_rates) / nullif(sum(with_tip_rate), 0)) / 100,
    in_one_currency(currency, sum(revenue)),
    in_one_currency(currency, mean_amount(sum(milli_fares_per_mile), 1000 * sum(with_fare_per_mile), min(currency))),
    ifnull(sum(trips) FILTER (payment_type = 1), 0),
    ifnull(sum(trips) FILTER (payment_type = 2), 0),
    calc_surge_factor($trips_in_one_hour, calc_time_period(hour(hour_window))),
    in_one_currency(currency, min(currency)),
    repeated_hour
FROM hourly_sums SEMI JOIN changed_hours USING (city, hour_window)
GROUP BY city, hour_window, repeated_hour;
