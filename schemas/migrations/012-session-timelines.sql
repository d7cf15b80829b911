-- The sandbox's timeline when a client first attached to the session. If a client attaches again
-- without a cursor, a different timeline shows that the sandbox was rolled back or recovered meanwhile.
ALTER TABLE sessions ADD timeline bigint;
