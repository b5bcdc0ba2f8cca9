-- Each must print the same on a cluster as on one machine. Executors alone read the store.

-- Row order
SELECT * FROM runs;
SELECT run, id, name, start_ns FROM ops WHERE duration_ns > 390000;
SELECT run, id FROM ops LIMIT 7 OFFSET 198;
SELECT run, id FROM ops WHERE id < 2 LIMIT 4294967297;
SELECT run, id FROM ops WHERE id < 2 LIMIT 5 OFFSET 4294967297;
SELECT DISTINCT name FROM ops;
SELECT run, id, duration_ns FROM ops ORDER BY duration_ns DESC, run, id LIMIT 9 OFFSET 2;
SELECT run, id FROM ops ORDER BY name DESC, start_ns, run;
SELECT * FROM (SELECT run, id, duration_ns FROM ops ORDER BY 3 DESC, 1, 2) WHERE id > 5 LIMIT 6;
SELECT run, id FROM ops WHERE id = 3 UNION ALL SELECT run, -1 FROM runs;
SELECT id FROM ops WHERE duration_ns < 0;

-- Aggregates
SELECT run, name, count(*), sum(duration_ns), avg(duration_ns), min(start_ns), max(end_ns) FROM ops GROUP BY 1, 2;
SELECT count(DISTINCT name), count(DISTINCT duration_ns), total(gpu), median(duration_ns) FROM ops;
SELECT count(*), sum(id), min(name) FROM ops WHERE duration_ns % 7 > 9;
SELECT name, sum(duration_ns) FILTER (WHERE gpu = 1) FROM ops GROUP BY name HAVING count(*) > 160;
SELECT run, group_concat(id) FROM ops WHERE duration_ns > 380000 GROUP BY run;
SELECT run, name, max(duration_ns) FROM ops GROUP BY run;
SELECT name FROM ops WHERE gpu = 0 UNION SELECT value FROM labels;
SELECT id FROM ops WHERE run = 'a' EXCEPT SELECT id FROM ops WHERE duration_ns > 300000;

-- Joins and subqueries
SELECT time, label_commit, label_model, sum(duration_ns) FROM ops JOIN runs USING (run) GROUP BY 1, 2, 3;
SELECT o.run, o.id, r.time FROM ops o JOIN runs r ON r.run = o.run WHERE duration_ns > 380000;
SELECT r.run, l.value FROM runs r LEFT JOIN labels l ON l.run = r.run AND l.key = 'commit';
SELECT a.run, count(*), count(b.id) FROM ops a LEFT JOIN ops b ON a.run = b.run AND a.id = b.id + 1 AND b.duration_ns > a.duration_ns GROUP BY 1;
SELECT count(*), count(a.id), count(b.id) FROM ops a FULL JOIN ops b ON a.duration_ns = b.duration_ns + 1;
SELECT count(*) FROM ops a JOIN ops b USING (id);
SELECT a.run, count(*) FROM runs a, ops b WHERE a.run < b.run GROUP BY 1;
SELECT run, count(*) FROM ops WHERE duration_ns > (SELECT avg(duration_ns) FROM ops) GROUP BY run;
SELECT run, sum(duration_ns) * 100 / (SELECT sum(duration_ns) FROM ops) FROM ops GROUP BY run;
SELECT run, count(*) FROM ops WHERE run IN (SELECT run FROM labels WHERE key = 'model') GROUP BY run;
SELECT count(*) FROM ops WHERE id NOT IN (SELECT id FROM ops WHERE duration_ns > 390000);
SELECT count(*) FROM ops WHERE name NOT IN (SELECT label_commit FROM runs);
SELECT run, (SELECT count(*) FROM ops o WHERE o.run = r.run AND duration_ns > 300000) FROM runs r ORDER BY run;
SELECT run FROM runs r WHERE NOT EXISTS (SELECT 1 FROM labels l WHERE l.run = r.run AND key = 'model') ORDER BY 1;
SELECT run, count(*) FROM ops JOIN (SELECT run FROM runs ORDER BY time DESC LIMIT 2) USING (run) GROUP BY run;
WITH RECURSIVE chain(id) AS (SELECT 1 UNION ALL SELECT ops.id + 2 FROM ops JOIN chain USING (id) WHERE run = 'b' AND ops.id < 12) SELECT * FROM chain;

-- Windows
SELECT run, id, start_ns - lag(end_ns) OVER (PARTITION BY run, gpu ORDER BY start_ns) FROM ops ORDER BY 1, 2;
SELECT run, id, rank() OVER (ORDER BY duration_ns), sum(duration_ns) OVER (PARTITION BY name) FROM ops ORDER BY 1, 2;
SELECT run, id, sum(duration_ns) OVER (PARTITION BY run ORDER BY id ROWS 3 PRECEDING) FROM ops ORDER BY 1, 2;
SELECT run, id, row_number() OVER () FROM ops WHERE id < 4;
SELECT run, id, count(*) FILTER (WHERE gpu = 1) OVER (PARTITION BY run ORDER BY id) FROM ops ORDER BY 1, 2;
SELECT run, id, lag(duration_ns) OVER (PARTITION BY run ORDER BY id), lag(duration_ns) OVER (PARTITION BY run ORDER BY id DESC) FROM ops ORDER BY 1, 2;

-- SQLite's functions, some of which DataFusion has too, with another meaning
SELECT upper(name), substr(name, -3), length(name), printf('%5.1f', duration_ns / 1e3), round(duration_ns / 7.0, 1), round(id), typeof(id), hex(name) FROM ops WHERE id < 4;
SELECT id / gpu, id % gpu, abs(gpu - id), max(id, 2), CAST(name AS INTEGER), name || ':' || id, sqrt(gpu - 1), ceil(id / 3.0), log(id + 1), trim(name, 'gn') FROM ops WHERE id < 9;
SELECT lower(name), count(*) FROM ops WHERE name LIKE 'a%' OR name GLOB '*norm' GROUP BY 1;
SELECT repeat(run, 2), regexp_replace(name, 'm+', '_'), CASE WHEN gpu IN (1, 5, 6, 7) THEN 'one' END, coalesce(phase, '-') FROM ops WHERE id < 8;
