-- A ledger of format 1, after a first FULL. The probes are another cluster's, as after a restore.
CREATE SCHEMA qvdelta;
CREATE TABLE qvdelta.ledgers (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, prefix text NOT NULL, name text NOT NULL, version integer NOT NULL,
    head jsonb NOT NULL DEFAULT '{}', leased_to text, lease_until timestamptz, UNIQUE (prefix, name));
INSERT INTO qvdelta.ledgers (prefix, name, version, head) VALUES ('PREFIX', 'T', 1, '{
    "stream": "STREAM", "batch": 1, "fingerprint": "03524d8f59a0d9f9e5fc57b2", "keys_offset": 3,
    "totals": {"rows": 3, "digest": "ad7d23b88ec3c903", "objects": 2}, "probes": 890605709062580635, "horizon": 773}');

CREATE TABLE qvdelta.objects_1 (
    key_hash bigint NOT NULL, probe bigint NOT NULL, digest bigint NOT NULL, rows integer NOT NULL, chunks smallint NOT NULL,
    k1 text COLLATE "C");
CREATE INDEX ON qvdelta.objects_1 (key_hash);
INSERT INTO qvdelta.objects_1 VALUES
    (4480893059049999239, 3534007522691873393, 83372601798663189, 2, 1, 'a'),
    (6034686074362697524, 4420072144189740010, -6028929259281699602, 1, 1, NULL);
