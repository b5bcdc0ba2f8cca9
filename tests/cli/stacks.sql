-- A captured trace of version 1 with host stacks: ten steps of 100 ms, and a sample every 10 ms.
-- Rank 1 launches a kernel of 20 ms and waits for it. It then spends 60 ms in get_next_batch and
-- 20 ms in detokenize, while rank 0 waits in MPI_Allreduce.
CREATE TABLE rocpd_metadata (id INTEGER PRIMARY KEY, tag TEXT, value TEXT);
CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string TEXT UNIQUE);
CREATE TABLE rocpd_op (
    id INTEGER PRIMARY KEY, gpuId INTEGER, queueId INTEGER, start INTEGER, end INTEGER,
    description_id INTEGER, opType_id INTEGER, roctxId INTEGER DEFAULT 0, pid INTEGER, tid INTEGER
);
CREATE TABLE rtl_gpu (gpuId INTEGER PRIMARY KEY, host TEXT);
CREATE TABLE rtl_host_thread (id INTEGER PRIMARY KEY, pid INTEGER, tid INTEGER, rank INTEGER, ops INTEGER);
CREATE TABLE rtl_host_frame (
    id INTEGER PRIMARY KEY, caller_id INTEGER REFERENCES rtl_host_frame(id), name TEXT
);
CREATE TABLE rtl_host_sample (
    thread_id INTEGER REFERENCES rtl_host_thread(id), time INTEGER, duration INTEGER,
    frame_id INTEGER REFERENCES rtl_host_frame(id), running INTEGER
);

INSERT INTO rocpd_metadata (tag, value) VALUES ('rtl_format_version', '1');
INSERT INTO rocpd_string VALUES (1, 'gemm'), (2, 'KernelExecution');
INSERT INTO rtl_gpu VALUES (0, 'node17');
INSERT INTO rtl_host_thread VALUES (1, 10, 10, 0, 0), (2, 20, 20, 1, 11), (3, 20, 21, 1, 0);
INSERT INTO rtl_host_frame VALUES
    (1, NULL, 'serve_node17.py: <module>'),
    (2, 1, 'engine.py: step'),
    (3, 2, 'engine.py: wait_for_gpu'),
    (4, 2, 'scheduler.py: get_next_batch'),
    (5, 4, 'queue.py: Queue.get'),
    (6, 5, 'libc.so: sem_wait'),
    (7, 2, 'text.py: <img src=x onerror=alert(1)>detokenize'),
    (8, 2, 'libmpich.so: PMPI_Allreduce'),
    (9, 8, 'libucp.so: ucp_worker_progress'),
    (10, NULL, 'threading.py: Event.wait');

CREATE TEMP TABLE ticks AS
    WITH RECURSIVE counted(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counted WHERE n < 100)
    SELECT n % 10 AS part, 1000000000 + n * 10000000 AS time, n < 100 AS is_sampled FROM counted;
INSERT INTO rocpd_op (gpuId, queueId, start, end, description_id, opType_id, pid, tid)
    SELECT 0, 0, time, time + 20000000, 1, 2, 20, 20 FROM ticks WHERE part = 0;
INSERT INTO rtl_host_sample
    SELECT 1, time, 10000000, iif(part < 2, 2, 9), 1 FROM ticks WHERE is_sampled
    UNION ALL
    SELECT 2, time, 10000000, CASE WHEN part < 2 THEN 3 WHEN part < 5 THEN 4 WHEN part < 8 THEN 6 ELSE 7 END,
        part NOT BETWEEN 5 AND 7
    FROM ticks WHERE is_sampled
    UNION ALL
    SELECT 3, time, 100000000, 10, 0 FROM ticks WHERE is_sampled AND part = 0;
