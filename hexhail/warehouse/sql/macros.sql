CREATE OR REPLACE MACRO is_valid_trip(pickup, dropoff, miles, total) AS
    pickup IS NOT NULL AND dropoff IS NOT NULL AND miles >= 0 AND total > 0;

-- A fee for a late cancel or a no-show is revenue, and no trip.
CREATE OR REPLACE MACRO is_trip(source) AS source IS DISTINCT FROM '$fees';

CREATE OR REPLACE MACRO calc_trip_duration_min(pickup, dropoff) AS
    round((epoch_us(dropoff::TIMESTAMP) - epoch_us(pickup::TIMESTAMP)) / 60e6, 2);

-- One that is negative or over a week comes from a time that was never set.
CREATE OR REPLACE MACRO plausible_minutes(minutes) AS CASE WHEN minutes BETWEEN 0 AND 7 * 24 * 60 THEN minutes END;

-- An amount of a group, unless that holds several currencies. A trip that states none is taken to be in the others'.
CREATE OR REPLACE MACRO in_one_currency(currency, amount) AS CASE WHEN count(DISTINCT currency) <= 1 THEN amount END;

-- How many of the currency's minor unit make its major unit.
CREATE OR REPLACE MACRO minor_units(currency) AS CASE $decimals WHEN 2 THEN 100 WHEN 0 THEN 1 ELSE 1000 END;

-- Rounded to the currency's minor unit.
CREATE OR REPLACE MACRO mean_amount(total, how_many, currency) AS
    round(total * minor_units(currency) / nullif(how_many, 0)) / minor_units(currency);

CREATE OR REPLACE MACRO format_amount(amount, currency) AS $as_written;

CREATE OR REPLACE MACRO calc_time_period(hour_of_day) AS CASE
    WHEN hour_of_day IN ($morning_peak_hours) THEN 'morning_peak'
    WHEN hour_of_day IN ($evening_peak_hours) THEN 'evening_peak'
    WHEN hour_of_day IN ($night_hours) THEN 'night'
    ELSE 'offpeak'
END;

CREATE OR REPLACE MACRO calc_surge_factor(trips, period) AS CAST(CASE
    WHEN period IN ('morning_peak', 'evening_peak') THEN $peak_surge_factors
    WHEN period = 'night' THEN $night_surge_factors
    ELSE 1
END AS DOUBLE);

CREATE OR REPLACE MACRO calc_distance_segment(miles) AS
    CASE WHEN miles >= $long_haul_miles THEN 'long_haul' WHEN miles >= $medium_miles THEN 'medium' ELSE 'short' END;

CREATE OR REPLACE MACRO calc_incentive_tier(trips) AS
    CASE WHEN trips >= $gold_trips THEN 'gold' WHEN trips >= $silver_trips THEN 'silver' ELSE 'bronze' END;

-- The Taxi & Limousine Commission's codes: 1 card, 2 cash, 3 no charge, 4 dispute, 5 unknown.
CREATE OR REPLACE MACRO calc_payment_type(given) AS coalesce(
    TRY_CAST(given AS INTEGER),
    CASE
        WHEN regexp_matches(given, '(?i)^(cr[de]|card|debit)') THEN 1
        WHEN regexp_matches(given, '(?i)^c(as|sh|ash)([^a-z]|$$)') THEN 2
        WHEN regexp_matches(given, '(?i)^no[ _-]?c(ha|[^a-z]|$$)') THEN 3
        WHEN regexp_matches(given, '(?i)^dis(put|[^a-z]|$$)') THEN 4
        ELSE 5
    END
);

-- A number means what the layout's publisher says, or else what the setting payment_codes says.
-- Washington's 3, 4 and 5 are an e-hail, "other" and Uber.
CREATE OR REPLACE MACRO payment_type_in(layout, given) AS CASE
    WHEN layout = '$new_york' THEN calc_payment_type(given)
    WHEN layout = '$washington' AND given IN ('1', '2') THEN calc_payment_type(given)
    ELSE coalesce(
        CASE WHEN layout IS DISTINCT FROM '$washington' THEN $payment_codes END,
        CASE WHEN layout IS NULL OR TRY_CAST(given AS INTEGER) IS NULL THEN calc_payment_type(given) END,
        5
    )
END;

-- The parent of a resolution-9 H3 cell: one less in the resolution's bits, and the ninth digit unused.
CREATE OR REPLACE MACRO cell_to_area(cell) AS (cell - (1::BIGINT << 52)) | (7 << 18);
