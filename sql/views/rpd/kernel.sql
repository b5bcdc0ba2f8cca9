-- Kernels with their launch shapes. Kernels replayed from a graph have none, and are left out.
SELECT run.id, gpuId, queueId, sequenceId, start, end, end - start AS duration, stream,
    gridX, gridY, gridZ, workgroupX, workgroupY, workgroupZ, groupSegmentSize, privateSegmentSize,
    named.string AS kernelName
FROM rocpd_api_ops AS link
JOIN rocpd_op AS run ON run.id = link.op_id
JOIN rocpd_kernelapi AS launch ON launch.api_ptr_id = link.api_id
JOIN rocpd_string AS named ON named.id = launch.kernelName_id;
