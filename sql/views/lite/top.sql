-- GPU time by kernel name, in nanoseconds. Markers and ops that took no time are left out.
SELECT
    name AS Name,
    calls AS Calls,
    total AS TotalNs,
    round(1.0 * total / calls, 1) AS AvgNs,
    least AS MinNs,
    most AS MaxNs,
    round(100.0 * total / everything, 2) AS Pct
FROM (
    SELECT text.string AS name, sum(calls) AS calls, sum(total) AS total,
        min(least) AS least, max(most) AS most, max(everything) AS everything
    FROM (
        SELECT description_id, count(*) AS calls, sum(end - start) AS total,
            min(end - start) AS least, max(end - start) AS most,
            sum(sum(end - start)) OVER () AS everything
        FROM rocpd_op
        WHERE gpuId >= 0 AND end > start
        GROUP BY description_id
    ) AS by_id
    JOIN rocpd_string AS text ON text.id = by_id.description_id
    GROUP BY text.string
)
ORDER BY TotalNs DESC, name DESC;
