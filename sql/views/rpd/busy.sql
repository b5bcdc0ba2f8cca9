-- Summed op time by GPU, against the span of all ops. Overlapping ops count twice: see gpu_time.
SELECT gpuId, GpuTime, WallTime, 1.0 * GpuTime / WallTime AS Busy
FROM (
    SELECT gpuId, sum(end - start) AS GpuTime,
        max(max(end)) OVER () - min(min(start)) OVER () AS WallTime
    FROM rocpd_op
    GROUP BY gpuId
)
ORDER BY gpuId;
