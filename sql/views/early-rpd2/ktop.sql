-- Host time spent launching each kernel, in microseconds.
SELECT
    text.string AS Name,
    sum(calls) AS TotalCalls,
    sum(total) / 1000 AS TotalDuration,
    sum(total) / sum(calls) / 1000 AS Ave,
    sum(total) * 100.0 / max(everything) AS Percentage
FROM (
    SELECT kernelName_id, count(*) AS calls, sum(end - start) AS total,
        sum(sum(end - start)) OVER () AS everything
    FROM rocpd_kernelapi AS launch
    JOIN rocpd_api AS host ON host.id = launch.api_ptr_id
    GROUP BY kernelName_id
) AS by_id
JOIN rocpd_string AS text ON text.id = by_id.kernelName_id
GROUP BY 1
ORDER BY 3 DESC, 1 DESC;
