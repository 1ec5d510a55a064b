-- Many apps say AVAILABLE until the rider is aboard. A driver is no supply in an area and window
-- if rides held them without a break from their first such ping there to their last.
CREATE OR REPLACE TEMP TABLE unsettled_since AS
SELECT least(
    (SELECT min(first_ms) FROM ods_driver_presence WHERE batch > $refreshed_batch),
    (SELECT min(at_ms) FROM ride_drivers WHERE batch > $refreshed_batch) - 300_000
) AS since_ms;

-- A ride's hold counts for six hours at most, in case its end was lost. Holds that overlap, as shared and
-- chained rides do, make one. It has a row for each of its five minutes.
CREATE OR REPLACE TEMP TABLE holds AS
WITH by_ride AS (
    SELECT driver_id, at_ms AS from_ms,
        least(lead(at_ms) OVER (PARTITION BY trip_id ORDER BY sequence), at_ms + 21_600_000) AS until_ms
    FROM ride_drivers WHERE at_ms >= (FROM unsettled_since) - 21_600_000
), marked AS (
    SELECT *, ifnull(from_ms > max(until_ms) OVER (
        PARTITION BY driver_id ORDER BY from_ms, until_ms ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ), true) AS follows_a_break
    FROM by_ride WHERE driver_id NOT NULL
), merged AS (
    SELECT driver_id, min(from_ms) AS from_ms, max(until_ms) AS until_ms
    FROM (SELECT *, count_if(follows_a_break) OVER (PARTITION BY driver_id ORDER BY from_ms) AS spell FROM marked)
    GROUP BY driver_id, spell
)
SELECT *, unnest(generate_series(from_ms // 300_000, until_ms // 300_000)) AS window_number FROM merged;

UPDATE ods_driver_presence SET is_held = NOT is_held, batch = (SELECT last_batch FROM warehouse_meta)
WHERE rowid IN (
    SELECT seen.rowid FROM ods_driver_presence AS seen
    LEFT JOIN holds ON holds.driver_id = seen.driver_id AND window_number = first_ms // 300_000
    WHERE first_ms >= (FROM unsettled_since)
    GROUP BY seen.rowid, is_held
    HAVING is_held <> ifnull(bool_or(from_ms <= first_ms AND last_ms < until_ms), false)
);
