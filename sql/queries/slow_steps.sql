-- The 25 steps that took longest against the mean of their phase on their GPU.
-- Much idle_ns points at the host; little, at more work or slower kernels.
SELECT gpu, number, phase, batch, tokens, duration_ns, duration_ns - busy_ns AS idle_ns,
    round(duration_ns / avg(duration_ns) OVER (PARTITION BY gpu, phase), 3) AS times_mean
FROM steps
ORDER BY times_mean DESC, gpu, number, phase
LIMIT 25;
