-- What a sandbox's metadata becomes when a request replaces it. The command line keeps its own
-- records under keys that begin with "berth.", so those stay unless the request gives them an empty
-- value.
CREATE FUNCTION replace_metadata(current jsonb, requested jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN requested IS NULL THEN current ELSE (
        SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(current || requested)
        WHERE CASE WHEN starts_with(key, 'berth.') THEN value <> '""' ELSE requested ? key END)
    END
$$;
