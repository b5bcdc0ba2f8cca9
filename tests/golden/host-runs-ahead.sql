-- rocm-trace-lite's dialect. The host leaves `prefill` at 30 µs, but its kernels run until 420 µs,
-- during `decode`. The all-reduce overlaps the GEMM by 20 µs.
CREATE TABLE rocpd_string (id INTEGER PRIMARY KEY, string TEXT);
CREATE TABLE rocpd_op (id INTEGER PRIMARY KEY, gpuId INTEGER, queueId INTEGER, sequenceId INTEGER,
    completionSignal TEXT, start INTEGER, end INTEGER, description_id INTEGER, opType_id INTEGER,
    roctxId INTEGER);

INSERT INTO rocpd_string VALUES
    (1, 'KernelExecution'), (2, 'UserMarker'), (3, 'prefill'), (4, 'decode'), (5, 'layer_0'),
    (6, 'Cijk_Alik_Bljk_BBS_BH_MT256x256x64_MI16x16x1_SN.kd'),
    (7, 'void vllm::cross_device_reduce_2stage<__hip_bfloat16, 8>(vllm::RankData*, int)'),
    (8, 'paged_attention_ll4mi_QKV_kernel'), (9, 'my_kernel');

INSERT INTO rocpd_op VALUES
    (1,  -1, 0, 0, NULL,   5000,  25000, 5, 2, 2),
    (2,  -1, 0, 0, NULL,      1,  30000, 3, 2, 1),
    (3,   0, 1, 0, 'hwq=0x10 wg=256,1,1 grid=77824,1,1',  40000, 340000, 6, 1, 2),
    (4,   0, 2, 0, 'hwq=0x20 wg=512,1,1 grid=18432,1,1', 320000, 420000, 7, 1, 1),
    (5,   0, 1, 0, 'hwq=0x10 wg=256,1,1 grid=2048,4,1',  430000, 460000, 8, 1, 3),
    (6,  -1, 0, 0, NULL,  31000, 470000, 4, 2, 3),
    (7,   0, 1, 0, 'hwq=0x10 wg=256,1,1 grid=2048,4,1',  500000, 550000, 8, 1, 4),
    (8,  -1, 0, 0, NULL, 480000, 560000, 4, 2, 4),
    (9,   0, 1, 0, 'hwq=0x10 wg=64,1,1 grid=64,1,1',     580000, 600000, 9, 1, 0);
