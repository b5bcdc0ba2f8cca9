-- As api, with the node taken out of pid and tid.
SELECT id, pid / stride AS node, pid % stride AS pid, tid % stride AS tid, start, end,
    domain, category, apiName, args
FROM api
CROSS JOIN (SELECT max(CAST(value AS INTEGER)) AS stride FROM rocpd_metadata WHERE tag = 'pid_stride');
