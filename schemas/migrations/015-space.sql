ALTER TABLE nodes
    -- Why the node has no disk space for another sandbox. It is empty if there is enough space.
    ADD no_space text NOT NULL DEFAULT '',
    -- Maps the id of each sandbox whose disk writes the node is blocking to the reason.
    ADD disk_holds jsonb NOT NULL DEFAULT '{}';
