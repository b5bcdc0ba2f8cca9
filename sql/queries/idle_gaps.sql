-- The 25 longest stretches in which a GPU ran nothing, and the op that ended each.
-- A gap starts when the last of all earlier ops ends, so overlapping ops hide none and invent none.
WITH marked AS (
    SELECT id, gpu, start_ns,
        max(end_ns) OVER (
            PARTITION BY gpu ORDER BY start_ns, id
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS idle_from
    FROM ops
), longest AS (
    SELECT id, gpu, idle_from, start_ns - idle_from AS gap_ns
    FROM marked
    WHERE start_ns > idle_from
    ORDER BY gap_ns DESC, gpu, idle_from
    LIMIT 25
)
SELECT longest.gpu, gap_ns, idle_from, ops.id AS next_op, short_name AS next_name, phase
FROM ops
JOIN longest ON longest.id = ops.id
ORDER BY gap_ns DESC, longest.gpu, idle_from;
