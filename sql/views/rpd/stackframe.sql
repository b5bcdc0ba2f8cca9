-- The frames of each call's stack: string is the call, and string:1 the frame.
SELECT host.id, called.string, depth, frames.string
FROM rocpd_stackframe AS stack
JOIN rocpd_api AS host ON host.id = stack.api_ptr_id
JOIN rocpd_string AS called ON called.id = host.apiName_id
JOIN rocpd_string AS frames ON frames.id = stack.name_id;
