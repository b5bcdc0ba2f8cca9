-- As op, with the node taken out of gpuId and queueId.
SELECT run.id, gpuId / stride AS node, gpuId % stride AS gpuId, queueId % stride AS queueId,
    sequenceId, start, end, described.string AS description, typed.string AS opType
FROM rocpd_op AS run
JOIN rocpd_string AS described ON described.id = run.description_id
JOIN rocpd_string AS typed ON typed.id = run.opType_id
CROSS JOIN (SELECT max(CAST(value AS INTEGER)) AS stride FROM rocpd_metadata WHERE tag = 'gpu_stride');
