-- Host calls and markers, with their names and arguments as text.
SELECT host.id, pid, tid, start, end, named.string AS apiName, given.string AS args
FROM rocpd_api AS host
JOIN rocpd_string AS named ON named.id = host.apiName_id
JOIN rocpd_string AS given ON given.id = host.args_id;
