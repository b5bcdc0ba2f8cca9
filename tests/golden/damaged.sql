-- RPD schema 2, with a row that ends before it starts, a dangling string id, invalid UTF-8, and
-- names that a terminal, Markdown or a spreadsheet would like to interpret.
CREATE TABLE rocpd_metadata (id INTEGER PRIMARY KEY, tag TEXT, value TEXT);
CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string TEXT);
CREATE TABLE rocpd_op (id INTEGER PRIMARY KEY, gpuId INTEGER, queueId INTEGER, sequenceId INTEGER,
    completionSignal TEXT, start INTEGER, end INTEGER, description_id INTEGER, opType_id INTEGER);

INSERT INTO rocpd_metadata VALUES (1, 'schema_version', '2');
INSERT INTO rocpd_string VALUES
    (1, ''), (2, 'KernelExecution'), (3, 'CopyHostToDevice'), (4, '=SUM(A1)'),
    (5, 'red' || char(27) || '[31m|<b>' || char(10)), (6, CAST(x'626164ff' AS TEXT));

INSERT INTO rocpd_op VALUES
    (1, 2, 0, 0, '', 1000, 6000, 1, 3),
    (2, 2, 0, 0, '', 6000, 10000, 4, 2),
    (3, 2, 0, 0, '', 10000, 13000, 5, 2),
    (4, 2, 0, 0, '', 13000, 15000, 6, 2),
    (5, 2, 0, 0, '', 15000, 16000, 99, 2),
    (6, 2, 0, 0, '', 17000, 16500, 4, 2);
