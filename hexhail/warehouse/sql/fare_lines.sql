-- A query for the lines of some trips. A trip that came without lines has its whole fare as one line.
-- It uses no macro, since a report also runs it on a file that an earlier release last refreshed.
SELECT $columns, generate_subscripts(fare_lines, 1) AS line_number, unnest(fare_lines, recursive := true)
FROM $trips WHERE fare_lines NOT NULL
UNION ALL
SELECT $columns, 1, if(source = '$fees', 'cancellation_fee', 'fare'), fare_amount
FROM $trips WHERE fare_lines IS NULL AND fare_amount NOT NULL
