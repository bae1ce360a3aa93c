-- Jethook's outbox, for Postgres 14 or later. It is safe to run this again.

-- Workers insert only the column "event". The relay deletes each row once NATS has stored it.
CREATE TABLE IF NOT EXISTS jethook_outbox (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    event_id   uuid NOT NULL DEFAULT gen_random_uuid(),
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    event      json NOT NULL
) WITH (
    -- Truncating the table's empty end would lock workers out for a moment.
    vacuum_truncate = false,
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 10000
);

-- A relayed row stays here for a few seconds, in case NATS loses power before it has synced it to disk.
CREATE TABLE IF NOT EXISTS jethook_outbox_sent (
    id         bigint NOT NULL,
    event_id   uuid NOT NULL,
    created_at timestamptz NOT NULL,
    event      json NOT NULL,
    sent_at    timestamptz NOT NULL DEFAULT statement_timestamp(),
    PRIMARY KEY (sent_at, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);

-- The relay moves a row here if it is not a valid event.
CREATE TABLE IF NOT EXISTS jethook_outbox_rejected (
    id         bigint NOT NULL,
    created_at timestamptz NOT NULL,
    event      json NOT NULL,
    cause      text NOT NULL
);
-- Logical replication forbids deleting from a table that has neither a key nor this.
ALTER TABLE jethook_outbox_rejected REPLICA IDENTITY FULL;
{{if .Queue}}{{template "trigger.sql" .}}{{end -}}
