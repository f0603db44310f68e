return pcall(redis.acl_check_cmd, 'VCARD', 'any') -- the check fails only for a command that the server lacks
