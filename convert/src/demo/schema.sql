-- The tables of RPD's schema 3 that the demo fills, and its usual views.
CREATE TABLE rocpd_metadata (id INTEGER PRIMARY KEY, tag TEXT, value TEXT);
CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string TEXT);
CREATE TABLE rocpd_ustring (id INTEGER PRIMARY KEY, string TEXT);
CREATE TABLE rocpd_api (
    id INTEGER PRIMARY KEY, pid INTEGER, tid INTEGER, start INTEGER, "end" INTEGER,
    apiName_id INTEGER REFERENCES rocpd_string, category_id INTEGER REFERENCES rocpd_string,
    domain_id INTEGER REFERENCES rocpd_string, args_id INTEGER REFERENCES rocpd_ustring
);
CREATE TABLE rocpd_kernelapi (
    api_ptr_id INTEGER PRIMARY KEY REFERENCES rocpd_api, stream TEXT,
    gridX INTEGER, gridY INTEGER, gridZ INTEGER,
    workgroupX INTEGER, workgroupY INTEGER, workgroupZ INTEGER,
    groupSegmentSize INTEGER, privateSegmentSize INTEGER,
    kernelName_id INTEGER REFERENCES rocpd_string
);
CREATE TABLE rocpd_copyapi (
    api_ptr_id INTEGER PRIMARY KEY REFERENCES rocpd_api, stream TEXT,
    size INTEGER, width INTEGER, height INTEGER, kind INTEGER, dst TEXT, src TEXT,
    dstDevice INTEGER, srcDevice INTEGER, sync INTEGER, pinned INTEGER
);
CREATE TABLE rocpd_op (
    id INTEGER PRIMARY KEY, gpuId INTEGER, queueId INTEGER, sequenceId INTEGER,
    start INTEGER, "end" INTEGER,
    description_id INTEGER REFERENCES rocpd_string, opType_id INTEGER REFERENCES rocpd_string
);
CREATE TABLE rocpd_api_ops (
    id INTEGER PRIMARY KEY, api_id INTEGER REFERENCES rocpd_api, op_id INTEGER REFERENCES rocpd_op
);
CREATE TABLE rocpd_monitor (
    id INTEGER PRIMARY KEY, deviceType TEXT, deviceId INTEGER, monitorType TEXT,
    start INTEGER, "end" INTEGER, value TEXT
);

CREATE VIEW op AS
SELECT o.id, gpuId, queueId, sequenceId, start, "end", d.string AS description, t.string AS opType
FROM rocpd_op o
JOIN rocpd_string d ON d.id = description_id
JOIN rocpd_string t ON t.id = opType_id;

CREATE VIEW api AS
SELECT a.id, pid, tid, start, "end",
    d.string AS domain, c.string AS category, n.string AS apiName, u.string AS args
FROM rocpd_api a
JOIN rocpd_string d ON d.id = domain_id
JOIN rocpd_string c ON c.id = category_id
JOIN rocpd_string n ON n.id = apiName_id
JOIN rocpd_ustring u ON u.id = args_id;

CREATE VIEW top AS
SELECT coalesce(nullif(description, ''), opType) AS Name, count(*) AS TotalCalls,
    sum("end" - start) / 1000 AS TotalDuration_us, avg("end" - start) / 1000 AS Ave_us,
    100.0 * sum("end" - start) / (SELECT sum("end" - start) FROM rocpd_op) AS Percentage
FROM op GROUP BY 1 ORDER BY 3 DESC;

CREATE VIEW busy AS
SELECT gpuId, sum("end" - start) AS GpuTime, WallTime, 1.0 * sum("end" - start) / WallTime AS Busy
FROM rocpd_op, (SELECT max("end") - min(start) AS WallTime FROM rocpd_op) GROUP BY gpuId;

INSERT INTO rocpd_metadata (tag, value) VALUES
    ('schema_version', '3'),
    ('gpu_stride', '1000'),
    ('pid_stride', '10000000'),
    ('synthetic', 'true'),
    ('description', 'Written by rtl demo: no GPU ran this, and all the timings are invented.');
