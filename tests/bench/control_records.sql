-- Puts :count sandboxes of the past week on record, on :nodes nodes. Of each hundred, 18 run, 2 are
-- paused, 30 suspended, 10 stopped and 40 deleted. Nine in ten are the default organization's.
-- A quarter of those that run are in use, and their rolling checkpoints fall due evenly.
BEGIN;
INSERT INTO orgs (id, name) VALUES ('org_other', 'other');

CREATE FUNCTION pg_temp.id_at(prefix text, at timestamptz) RETURNS text LANGUAGE sql RETURN
    prefix || (lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0')
               || substr(md5(random()::text), 13))::uuid;

CREATE TEMPORARY TABLE made AS
SELECT pg_temp.id_at('sbx_', born) id, n, born, state,
       CASE WHEN n / 100 % 10 = 0 THEN 'org_other' ELSE (SELECT id FROM orgs WHERE name = 'default') END org_id,
       'sim-' || (n + n / 100) % :nodes node_id,
       state IN ('running', 'paused') live,
       state = 'running' AND n / 1000 % 4 = 0 busy,
       CASE WHEN state <> 'deleted' THEN pg_temp.id_at('snap_', born) END snapshot_id,
       CASE state WHEN 'stopped' THEN 'disk' ELSE 'full' END snapshot_type
FROM generate_series(0, :count - 1) n,
     LATERAL (SELECT now() - interval '1 hour' - interval '6 days' * (1 - n::float / :count) born,
                     CASE WHEN n % 100 < 18 THEN 'running' WHEN n % 100 < 20 THEN 'paused'
                          WHEN n % 100 < 50 THEN 'suspended' WHEN n % 100 < 60 THEN 'stopped'
                          ELSE 'deleted' END state) fate;

INSERT INTO snapshots (id, org_id, sandbox_id, type, state, origin, node_id, durable, machine,
                       template, vcpu, memory_mib, disk_mib, created_at)
SELECT snapshot_id, org_id, id, snapshot_type, 'ready',
       CASE state WHEN 'suspended' THEN 'suspend' WHEN 'stopped' THEN 'stop' ELSE 'rolling' END,
       node_id, true, 'simulated', 'seed', 1, 512, 4096, born
FROM made WHERE snapshot_id IS NOT NULL;

-- What they take up is added once, below: row by row in one transaction that takes minutes.
ALTER TABLE sandboxes DISABLE TRIGGER account;
INSERT INTO sandboxes (id, org_id, state, desired, revision, generation, node_id, runtime, accelerator,
                       machine, template, source, source_type, vcpu, memory_mib, disk_mib, env, metadata,
                       created_at, updated_at, accessed_at, commanded_at, busy_at, captured_at)
SELECT id, org_id, state, state, 1, 1, CASE WHEN live THEN node_id END, 'qemu', 'emulated', 'simulated',
       'seed', coalesce(snapshot_id, 'gone'), snapshot_type, 1, 512, 4096, '{}',
       jsonb_build_object('task', 'old-' || n, 'team', 'team-' || n / 100 % 50),
       born, born, used, used, used, CASE WHEN busy THEN now() - interval '5 minutes' * random() ELSE used END
FROM made, LATERAL (SELECT CASE WHEN live THEN now() - interval '1 hour' ELSE born END used) last;
ALTER TABLE sandboxes ENABLE TRIGGER account;

INSERT INTO nodes (id, incarnation, data_address, runtime, accelerator, runtime_reason, vcpu, memory_mib,
                   used_vcpu, used_memory_mib, warm, seen_at)
SELECT node_id, '', '', '', '', '', 0, 0, sum(vcpu), sum(memory_mib), '{}', '-infinity'
FROM sandboxes WHERE node_id IS NOT NULL GROUP BY node_id;

INSERT INTO org_tallies
SELECT org_id, 0, count(*), count(node_id), 512 * count(node_id) FROM sandboxes WHERE state <> 'deleted'
GROUP BY org_id;

INSERT INTO operations (id, org_id, sandbox_id, kind, state, progress, result, created_at, started_at,
                        completed_at)
SELECT pg_temp.id_at('op_', born), org_id, id, action || '_sandbox', 'succeeded', 'succeeded',
       jsonb_build_object('type', 'sandbox', 'sandbox_id', id, 'state', state, 'action', action),
       born, born, born
FROM made, unnest(ARRAY['create', 'checkpoint',
                        CASE state WHEN 'running' THEN 'update' WHEN 'paused' THEN 'pause'
                                   WHEN 'suspended' THEN 'suspend' WHEN 'stopped' THEN 'stop'
                                   ELSE 'delete' END]) action;
COMMIT;

-- What control-nodes reads.
SELECT concat_ws(' ', node_id, 'vm', id, snapshot_id, CASE WHEN busy THEN 'busy' ELSE 'idle' END)
FROM made WHERE live;
SELECT concat_ws(' ', node_id, 'snapshot', snapshot_id) FROM made WHERE snapshot_id IS NOT NULL;

VACUUM ANALYZE;
CHECKPOINT;
