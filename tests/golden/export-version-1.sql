-- What version 1 of an RPD export adds, which every later rtl must read: a GPU's description, a grid
-- in work-items, a launch and a marker for an op with no call, and the parents of threadless markers.
CREATE TABLE rocpd_metadata (id INTEGER PRIMARY KEY, tag TEXT, value TEXT);
CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string TEXT);
CREATE TABLE rocpd_ustring (id INTEGER PRIMARY KEY, string TEXT);
CREATE TABLE rocpd_api (id INTEGER PRIMARY KEY, pid INTEGER, tid INTEGER, start INTEGER, end INTEGER,
    apiName_id INTEGER, category_id INTEGER, domain_id INTEGER, args_id INTEGER);
CREATE TABLE rocpd_op (id INTEGER PRIMARY KEY, gpuId INTEGER, queueId INTEGER, start INTEGER,
    end INTEGER, description_id INTEGER, opType_id INTEGER);
CREATE TABLE rocpd_api_ops (id INTEGER PRIMARY KEY, api_id INTEGER, op_id INTEGER);
CREATE TABLE rocpd_kernelapi (api_ptr_id INTEGER PRIMARY KEY, gridX INTEGER, gridY INTEGER,
    gridZ INTEGER, workgroupX INTEGER, workgroupY INTEGER, workgroupZ INTEGER);
CREATE TABLE rtl_launch (op_ptr_id INTEGER PRIMARY KEY, gridX INTEGER, gridY INTEGER, gridZ INTEGER,
    workgroupX INTEGER, workgroupY INTEGER, workgroupZ INTEGER, bytes INTEGER);
CREATE TABLE rtl_marker_parent (api_ptr_id INTEGER PRIMARY KEY, parent_id INTEGER);

INSERT INTO rocpd_metadata (tag, value) VALUES
    ('schema_version', '3'), ('rtl_export_version', '1'), ('rtl_grid_unit', 'work-items'),
    ('rtl_gpu', '{"gpu":1,"pid":7,"host":"node-a","model":"MI300X","arch":"gfx942"}');
INSERT INTO rocpd_string VALUES
    (1, ''), (2, 'KernelExecution'), (3, 'gemm'), (4, 'hipLaunchKernel'), (5, 'UserMarker');
INSERT INTO rocpd_ustring VALUES (1, ''), (2, 'outer'), (3, 'inner'), (4, 'other thread');
INSERT INTO rocpd_api VALUES
    (1, 7, 7, 10, 20, 4, 1, 1, 1),
    (2, 7, NULL, 30, 90, 5, 1, 1, 2),
    (3, 7, NULL, 40, 80, 5, 1, 1, 3),
    (4, 7, NULL, 50, 70, 5, 1, 1, 4);
INSERT INTO rocpd_op VALUES (1, 1, 0, 100, 200, 3, 2), (2, 1, NULL, 200, 300, 3, 2);
INSERT INTO rocpd_api_ops VALUES (1, 1, 1), (2, 3, 2);
INSERT INTO rocpd_kernelapi VALUES (1, 100, 1, 1, 64, 1, 1);
INSERT INTO rtl_launch VALUES (2, 300, 1, 1, 64, 1, 1, 4096);
INSERT INTO rtl_marker_parent VALUES (3, 2);
