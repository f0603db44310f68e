return type(redis.pcall('MEMORY', 'USAGE', 'coatcheck:any')) ~= 'table' -- an error comes as a table
