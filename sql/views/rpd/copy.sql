-- Copy calls, timed on the host.
SELECT host.id, pid, tid, start, end, named.string AS apiName, stream, size, width, height, kind,
    dst, src, dstDevice, srcDevice, sync, pinned
FROM rocpd_copyapi AS request
JOIN rocpd_api AS host ON host.id = request.api_ptr_id
JOIN rocpd_string AS named ON named.id = host.apiName_id;
