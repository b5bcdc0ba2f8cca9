-- Summed op time by GPU, in nanoseconds. Overlapping ops count twice: see gpu_time.
SELECT gpuId, round(100.0 * busy_ns / wall_ns, 2) AS utilization_pct, ops, busy_ns, wall_ns
FROM (
    SELECT gpuId, count(*) AS ops, sum(end - start) AS busy_ns, max(end) - min(start) AS wall_ns
    FROM rocpd_op
    WHERE gpuId >= 0 AND end > start
    GROUP BY gpuId
)
ORDER BY gpuId;
