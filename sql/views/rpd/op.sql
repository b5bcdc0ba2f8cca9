-- GPU ops, with their names and types as text.
SELECT run.id, gpuId, queueId, sequenceId, start, end,
    described.string AS description, typed.string AS opType
FROM rocpd_op AS run
JOIN rocpd_string AS described ON described.id = run.description_id
JOIN rocpd_string AS typed ON typed.id = run.opType_id;
