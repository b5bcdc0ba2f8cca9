-- Host calls and markers, with their domains, names and arguments as text.
SELECT host.id, pid, tid, start, end, domains.string AS domain, categories.string AS category,
    named.string AS apiName, given.string AS args
FROM rocpd_api AS host
JOIN rocpd_string AS domains ON domains.id = host.domain_id
JOIN rocpd_string AS categories ON categories.id = host.category_id
JOIN rocpd_string AS named ON named.id = host.apiName_id
JOIN rocpd_ustring AS given ON given.id = host.args_id;
