-- One unreadable row. Its position is a file's row from 1 after the header, or a record's offset.
CREATE TABLE ods_rejects (
    source VARCHAR, partition INTEGER, position BIGINT, reason VARCHAR, ingest_time TIMESTAMP, batch BIGINT
);
