-- The 25 pairs of kernels that most often run one after the other: candidates for fusion.
-- Kernels are paired in order of start on each GPU, whatever their queues.
WITH pairs AS (
    SELECT lag(short_name) OVER by_start AS first_name, short_name AS second_name,
        lag(duration_ns) OVER by_start + duration_ns AS both_ns
    FROM ops
    WHERE kind = 'kernel'
    WINDOW by_start AS (PARTITION BY gpu ORDER BY start_ns, id)
)
SELECT first_name, second_name, count(*) AS pairs, sum(both_ns) AS total_ns, avg(both_ns) AS mean_ns
FROM pairs
WHERE first_name IS NOT NULL
GROUP BY first_name, second_name
ORDER BY count(*) DESC, total_ns DESC, first_name, second_name
LIMIT 25;
