-- Each query must give the same names, rows, order and types under both engines as in plain SQLite.

-- Names
SELECT gpuId, START, end, end - start, COUNT(*) FROM rocpd_op GROUP BY id ORDER BY id LIMIT 3;
SELECT start, end FROM ROCPD_OP LIMIT 3;
SELECT o.end, "end", [gpuid], `queueId` AS "My Queue" FROM rocpd_op o WHERE o.end > o.start LIMIT 3;
SELECT CASE WHEN end - start > 40 THEN end ELSE end + 1 END AS end FROM rocpd_op ORDER BY id LIMIT 9;
SELECT CASE gpuId WHEN 0 THEN 'a' END, max(end) - min(start) span FROM rocpd_op GROUP BY gpuId;
SELECT top.id, 1 AS offset, 2 AS copy, 3 AS value FROM rocpd_op AS top LIMIT 2 OFFSET 1;
SELECT id FROM rocpd_op LIMIT 2, 3;
SELECT a.string, b.string, count(*), COUNT(*) FROM rocpd_op JOIN rocpd_string a ON a.id = description_id JOIN rocpd_string b ON b.id = opType_id GROUP BY 1, 2;
SELECT * FROM (SELECT gpuId AS Device, Count(*) FROM rocpd_op GROUP BY 1) ORDER BY device;
SELECT id, end - start AS d FROM rocpd_op WHERE d > 40 ORDER BY d DESC, id LIMIT 5;
SELECT count(*) FROM rocpd_string WHERE string = "KernelExecution";
SELECT count() FROM main.rocpd_op;
SELECT type, name FROM sqlite_master WHERE type = 'table' OR type = 'view';

-- Arithmetic
SELECT 7 / 2, -7 / 2, 7 / 2.0, 7 % 3, -7 % 3, 7.5 % 2, 1 / 0, 1.0 / 0, 1 % 0, 1e3, 2 * 3 - 1;
SELECT sum(end - start) / 1000, sum(end - start) / count(*), 100.0 * sum(gpuId) / count(*) FROM rocpd_op;
SELECT id, start / gpuId, start % gpuId FROM rocpd_op ORDER BY id DESC LIMIT 20;
SELECT avg(start), avg(end - start), total(gpuId), sum(gpuId = 1), sum(DISTINCT gpuId) FROM rocpd_op;
SELECT sum(id), avg(id), total(id), min(id), count(id), sum(NULL) FROM rocpd_op WHERE id < 0;
SELECT sum(end - start) FILTER (WHERE gpuId = 1), avg(id) FILTER (WHERE gpuId = 0) FROM rocpd_op;
SELECT row_number() OVER (ORDER BY id) / 2, (id > 2) + 1 FROM rocpd_op ORDER BY id LIMIT 5;
SELECT CAST(start AS INTEGER), CAST(start AS REAL), CAST(2.9 AS INT), CAST('12 MHz' AS INTEGER), CAST('x' AS REAL), CAST(1.0 AS TEXT) FROM rocpd_op LIMIT 1;
SELECT round(2.5), round(-2.5), round(1234.5678, 2), round(7), abs(-3), abs(-3.5), max(1, 2), min(1, NULL), max('a', 'b');
SELECT 0x10 + 1, 4 | 2 & 1, 5 & 4, -start FROM rocpd_op WHERE id == 1;

-- Text
SELECT string FROM rocpd_string WHERE string LIKE '%CIJK%' OR string LIKE '_CCL%' ORDER BY 1;
SELECT count(*) FROM rocpd_string WHERE string NOT LIKE '%kernel%';
SELECT 1 + ('a\b' LIKE 'a\b'), 1 + ('a_b' LIKE 'a!_b' ESCAPE '!'), 1 + ('É' LIKE 'é'), 1 + (123 LIKE '1%');
SELECT count(*) FROM rocpd_string WHERE string GLOB '[A-Z]*' AND string NOT GLOB '*Marker';
SELECT printf('%5.1f%% of %s', 12.345, 'it'), instr('abc', 'c'), substr('abcdef', -3, 2), substr('abc', 0, 2), length('né'), upper('né'), trim(' a '), replace('aXb', 'X', '');
SELECT ifnull(NULL, 'x'), iif(1 > 2, 'a', 'b'), nullif(1, 1), coalesce(NULL, 2), 1 || 2, 1.5 || 'x', NULL || 'x', typeof(1.0);
SELECT gpuId, group_concat(id), group_concat(id, ' ') FROM rocpd_op WHERE id < 30 GROUP BY gpuId;
SELECT group_concat(DISTINCT gpuId) FROM rocpd_op WHERE gpuId = 0;
SELECT count(*) FROM rocpd_op WHERE gpuId = '1';
SELECT value FROM rocpd_monitor WHERE value > 500;
SELECT count(*), avg(value), max(CAST(value AS INTEGER)) FROM rocpd_monitor WHERE CAST(value AS INTEGER) >= 500;

-- NULL
SELECT nullif(gpuId, 0) AS g FROM rocpd_op GROUP BY 1 ORDER BY g;
SELECT DISTINCT nullif(gpuId, 0) AS g FROM rocpd_op ORDER BY g DESC;
SELECT nullif(gpuId, 0) AS g FROM rocpd_op GROUP BY g ORDER BY g NULLS LAST;
SELECT count(*) FROM rocpd_op WHERE gpuId NOT IN (SELECT nullif(gpuId, 0) FROM rocpd_op);
SELECT count(*) FROM rocpd_op WHERE description_id NOT NULL AND id NOT IN () AND id BETWEEN 2 AND 9;

-- Ungrouped columns
SELECT gpuId, id, max(end) FROM rocpd_op GROUP BY gpuId;
SELECT s.string, o.id, min(o.start) FROM rocpd_op o JOIN rocpd_string s ON s.id = o.description_id;
SELECT string, count(*) AS n FROM rocpd_op o JOIN rocpd_string s ON s.id = o.description_id GROUP BY description_id HAVING n > 1 ORDER BY string, n;
SELECT (end - start) / 10 AS bucket, count(*) FROM rocpd_op GROUP BY bucket;
SELECT (end - start) / 10 * 10, count(*) FROM rocpd_op GROUP BY (end - start) / 10;
SELECT o.gpuId, count(*) FROM rocpd_op o GROUP BY gpuId ORDER BY sum(end - start) DESC, 1;
SELECT gpuId, sum(id) AS id FROM rocpd_op GROUP BY gpuId HAVING sum(id) > 0 ORDER BY sum(id);
SELECT gpuId, sum(end - start) AS t FROM rocpd_op GROUP BY gpuId HAVING t / 2 > 1 ORDER BY t / 2, 1;
SELECT description_id, min(gpuId) AS least FROM rocpd_op GROUP BY description_id ORDER BY least DESC;
SELECT gpuId, description_id, count(*) FROM rocpd_op GROUP BY gpuId, description_id ORDER BY count(*) DESC;
SELECT count(*) FROM rocpd_op GROUP BY gpuId, (end - start) / 10;

-- Order that a subquery, a table or a join gives
SELECT id FROM (SELECT id FROM rocpd_op ORDER BY end DESC, id) WHERE id % 2 = 0 LIMIT 4;
WITH late AS (SELECT id FROM rocpd_op ORDER BY start DESC, id) SELECT id, row_number() OVER () FROM late LIMIT 4;
SELECT o.id, s.string FROM rocpd_op o JOIN rocpd_string s ON s.id = o.description_id LIMIT 6;
SELECT o.id, s.string FROM rocpd_op o LEFT JOIN rocpd_string s ON s.id = o.id + 5 ORDER BY o.id LIMIT 30;
SELECT 1 AS n UNION ALL SELECT 3 UNION ALL SELECT 2;
SELECT count(*) AS n FROM rocpd_op a, rocpd_op b WHERE a.id <> b.id UNION ALL SELECT -1;
SELECT gpuId FROM rocpd_op UNION SELECT -5;

-- Joins, subqueries and windows
SELECT count(*) FROM rocpd_op JOIN rocpd_string USING (id);
SELECT a.n, b.m FROM (SELECT count(*) n FROM rocpd_op) a INNER JOIN (SELECT max(id) m FROM rocpd_op) b;
SELECT id, (SELECT count(*) FROM rocpd_op i WHERE i.gpuId = o.gpuId) FROM rocpd_op o ORDER BY id LIMIT 3;
SELECT gpuId, 1.0 * count(*) / (SELECT count(*) FROM rocpd_op) FROM rocpd_op GROUP BY gpuId;
SELECT id, start - lag(end) OVER (PARTITION BY gpuId ORDER BY start, id) gap, sum(end - start) OVER (ORDER BY id) FROM rocpd_op ORDER BY id LIMIT 8;
SELECT DISTINCT gpuId, avg(end - start) OVER (PARTITION BY gpuId) FROM rocpd_op ORDER BY 1;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4) SELECT sum(i) FROM n;
