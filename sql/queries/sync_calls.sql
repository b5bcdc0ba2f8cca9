-- Host time in calls that can wait for the GPU: synchronisations, blocking copies and frees.
SELECT name, calls, total_ns, median_ns, p99_ns, max_ns
FROM call_stats
WHERE name LIKE '%Synchronize%'
    OR name LIKE 'hipFree%' AND name NOT LIKE '%Async%'
    OR name LIKE 'hipMemcpy%' AND name NOT LIKE '%Async%'
ORDER BY total_ns DESC, name;
