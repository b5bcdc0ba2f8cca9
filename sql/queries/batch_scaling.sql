-- How step time grows with batch size, for each phase.
-- Steps whose labels give no batch size share one row, with a NULL batch.
SELECT phase, batch, count(*) AS steps, avg(tokens) AS mean_tokens,
    avg(duration_ns) AS mean_step_ns, avg(busy_ns) AS mean_busy_ns,
    avg(duration_ns) / batch AS per_request_ns
FROM steps
GROUP BY phase, batch
ORDER BY phase, batch;
