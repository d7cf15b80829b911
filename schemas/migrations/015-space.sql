ALTER TABLE nodes
    -- Why it has no disk space for another sandbox; empty if it has.
    ADD no_space text NOT NULL DEFAULT '',
    -- For each sandbox whose writes it holds, why.
    ADD disk_holds jsonb NOT NULL DEFAULT '{}';
