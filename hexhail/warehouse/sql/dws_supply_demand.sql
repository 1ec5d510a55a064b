-- A ride counts where and when it was requested. h3_area is a resolution-8 H3 cell.
CREATE TABLE IF NOT EXISTS dws_supply_demand (
    city VARCHAR,
    h3_area BIGINT,
    window_start TIMESTAMP,
    requests BIGINT,
    matches BIGINT,
    unmatched BIGINT,
    available_drivers BIGINT,
    demand_supply_ratio DOUBLE,   -- Requests over drivers, of whom it counts at least one
    median_wait_s DOUBLE,         -- Until the match
    median_pickup_wait_s DOUBLE,
    repeated_hour BOOLEAN
);

CREATE OR REPLACE TEMP VIEW rides_by_window AS
SELECT *, time_bucket(INTERVAL 5 MINUTES, request_time) AS window_start FROM ods_rides
WHERE is_demand IS NOT false;

CREATE OR REPLACE TEMP TABLE changed_windows AS
SELECT city, h3_area, window_start FROM rides_by_window WHERE batch > $refreshed_batch
UNION
SELECT city, h3_area, window_start FROM ods_driver_presence WHERE batch > $refreshed_batch;

DELETE FROM dws_supply_demand WHERE (city, h3_area, window_start) IN (FROM changed_windows);

INSERT INTO dws_supply_demand
SELECT city, h3_area, window_start,
    ifnull(requests, 0),
    ifnull(matches, 0),
    ifnull(unmatched, 0),
    ifnull(drivers, 0),
    round(ifnull(requests, 0) / ifnull(drivers, 1), 2),
    round(match_wait_s, 2),
    round(pickup_wait_s, 2),
    repeated_hour
FROM (
    SELECT city, h3_area, window_start, repeated_hour, count(*) AS requests, count_if(matched) AS matches,
        count_if(status = 'unmatched') AS unmatched,
        median(match_wait_s) AS match_wait_s, median(pickup_wait_s) AS pickup_wait_s
    FROM rides_by_window SEMI JOIN changed_windows USING (city, h3_area, window_start) GROUP BY ALL
)
FULL JOIN (
    SELECT city, h3_area, window_start, repeated_hour, count(*) AS drivers
    FROM ods_driver_presence SEMI JOIN changed_windows USING (city, h3_area, window_start)
    WHERE NOT is_held GROUP BY ALL
) USING (city, h3_area, window_start, repeated_hour);
