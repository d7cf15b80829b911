-- That of its sandbox at the first attach. A reader that comes back with no cursor learns from it
-- that the sandbox has been rolled back or recovered since.
ALTER TABLE sessions ADD timeline bigint;
