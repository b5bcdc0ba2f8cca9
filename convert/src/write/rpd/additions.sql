-- What an export adds to RPD's schema 3.
CREATE TABLE rtl_launch (
    op_ptr_id INTEGER PRIMARY KEY REFERENCES rocpd_op,
    gridX INTEGER, gridY INTEGER, gridZ INTEGER,
    workgroupX INTEGER, workgroupY INTEGER, workgroupZ INTEGER, bytes INTEGER
);
CREATE TABLE rtl_marker_parent (
    api_ptr_id INTEGER PRIMARY KEY REFERENCES rocpd_api, parent_id INTEGER REFERENCES rocpd_api
);
