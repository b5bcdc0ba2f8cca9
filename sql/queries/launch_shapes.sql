-- The 25 costliest pairs of kernel and launch shape, with the workgroups in each launch.
-- A launch with fewer workgroups than the GPU has compute units cannot fill it.
SELECT short_name,
    grid_x || 'x' || grid_y || 'x' || grid_z AS grid,
    workgroup_x || 'x' || workgroup_y || 'x' || workgroup_z AS workgroup,
    ((grid_x + workgroup_x - 1) / workgroup_x)
        * ((grid_y + workgroup_y - 1) / workgroup_y)
        * ((grid_z + workgroup_z - 1) / workgroup_z) AS workgroups,
    count(*) AS calls, sum(duration_ns) AS total_ns, avg(duration_ns) AS mean_ns
FROM ops
WHERE grid_x IS NOT NULL
GROUP BY short_name, grid_x, grid_y, grid_z, workgroup_x, workgroup_y, workgroup_z
ORDER BY total_ns DESC, short_name, grid, workgroup
LIMIT 25;
