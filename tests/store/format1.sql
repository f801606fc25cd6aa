-- A store as format 1 left it. Every later release must open it, so this file never changes.
PRAGMA user_version = 1;
CREATE TABLE entries (
    key BLOB NOT NULL UNIQUE, expires REAL NOT NULL, grp BLOB, value BLOB NOT NULL);
CREATE INDEX entries_by_expiry ON entries (expires);
CREATE INDEX entries_by_group ON entries (grp) WHERE grp IS NOT NULL;
CREATE TABLE items (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    queue BLOB NOT NULL, expires REAL NOT NULL, value BLOB NOT NULL);
CREATE INDEX items_by_expiry ON items (expires);
CREATE INDEX items_by_queue ON items (queue, number, expires);
INSERT INTO entries VALUES
    (CAST('task' AS BLOB), 32503680000.0, CAST('owner' AS BLOB), X'00FF'),
    (CAST('counter' AS BLOB), 32503680000.0, NULL, CAST('41' AS BLOB)),
    (CAST('expired' AS BLOB), 1.0, CAST('owner' AS BLOB), X'01');
INSERT INTO items VALUES (7, CAST('relay' AS BLOB), 32503680000.0, CAST('pending' AS BLOB));
