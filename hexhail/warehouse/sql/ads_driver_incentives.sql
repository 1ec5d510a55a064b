-- batch_date is the day of the pickups, so a late trip raises the tier of the day on which it was driven.
-- A driver's day has a row for each currency, and one tier for all of them.
CREATE TABLE IF NOT EXISTS ads_driver_incentives (
    batch_date DATE,
    driver_id VARCHAR,
    trip_count BIGINT,
    revenue DOUBLE,
    avg_trip_value DOUBLE,
    incentive_tier VARCHAR,
    currency VARCHAR
);

CREATE OR REPLACE TEMP TABLE driver_changes AS
SELECT pickup_time::DATE AS batch_date, driver_id, currency, sign, count(*) FILTER (is_trip(source)) AS trips,
    sum(total_amount) AS amount
FROM trip_changes WHERE driver_id IS NOT NULL GROUP BY ALL;

INSERT INTO driver_changes
SELECT batch_date, driver_id, currency, 1, trip_count, revenue
FROM ads_driver_incentives SEMI JOIN driver_changes USING (batch_date, driver_id);

DELETE FROM ads_driver_incentives WHERE (batch_date, driver_id) IN (SELECT batch_date, driver_id FROM driver_changes);

INSERT INTO ads_driver_incentives
SELECT batch_date, driver_id, trips, amount, mean_amount(amount, trips, currency),
    calc_incentive_tier(sum(trips) OVER (PARTITION BY batch_date, driver_id)), currency
FROM (
    SELECT batch_date, driver_id, currency, sum(sign * trips) AS trips, sum(sign * amount) AS amount
    FROM driver_changes GROUP BY ALL
)
WHERE trips > 0 OR amount > 0;
