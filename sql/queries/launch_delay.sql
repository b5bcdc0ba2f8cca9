-- How long ops wait between the start of their launching call and their own, by GPU and call.
-- Long delays mean that the host runs ahead; a few microseconds, that the GPU waits for the host.
-- Empty for a trace that records no calls.
SELECT gpu, calls.name AS launched_by, count(*) AS ops,
    min(ops.start_ns - calls.start_ns) AS min_delay_ns,
    avg(ops.start_ns - calls.start_ns) AS mean_delay_ns,
    max(ops.start_ns - calls.start_ns) AS max_delay_ns
FROM ops
JOIN calls ON calls.id = ops.call_id
GROUP BY gpu, calls.name
ORDER BY gpu, count(*) DESC, launched_by;
