-- GPU time by op name, in microseconds. An op with no name goes by its type.
SELECT
    coalesce(nullif(described.string, ''), typed.string) AS Name,
    sum(calls) AS TotalCalls,
    sum(total) / 1000 AS TotalDuration_us,
    sum(total) / sum(calls) / 1000.0 AS Ave_us,
    sum(total) * 100.0 / max(everything) AS Percentage
FROM (
    SELECT description_id, opType_id, count(*) AS calls, sum(end - start) AS total,
        sum(sum(end - start)) OVER () AS everything
    FROM rocpd_op
    GROUP BY description_id, opType_id
) AS by_id
JOIN rocpd_string AS described ON described.id = by_id.description_id
LEFT JOIN rocpd_string AS typed ON typed.id = by_id.opType_id
GROUP BY 1
ORDER BY 3 DESC, 1 DESC;
