-- Copies, timed on the GPU.
SELECT run.id, gpuId, queueId, sequenceId, run.start, run.end, run.end - run.start AS duration,
    stream, size, width, height, kind, dst, src, dstDevice, srcDevice, sync, pinned,
    named.string AS apiName
FROM rocpd_api_ops AS link
JOIN rocpd_op AS run ON run.id = link.op_id
JOIN rocpd_copyapi AS request ON request.api_ptr_id = link.api_id
JOIN rocpd_api AS host ON host.id = link.api_id
JOIN rocpd_string AS named ON named.id = host.apiName_id;
