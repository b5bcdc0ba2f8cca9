-- Samples of the host's call stacks. `ops` is how many the thread launched.
CREATE TABLE rtl_host_thread (id INTEGER PRIMARY KEY, pid INTEGER, tid INTEGER, rank INTEGER, ops INTEGER);
-- A tree, in which a caller comes before its callees.
CREATE TABLE rtl_host_frame (
    id INTEGER PRIMARY KEY, caller_id INTEGER REFERENCES rtl_host_frame(id), name TEXT
);
CREATE TABLE rtl_host_sample (
    thread_id INTEGER REFERENCES rtl_host_thread(id), time INTEGER, duration INTEGER,
    frame_id INTEGER REFERENCES rtl_host_frame(id), running INTEGER
);
