CREATE TABLE c (id int PRIMARY KEY, country text, note text) WITH (parallel_workers = 0);
CREATE TABLE o (id int PRIMARY KEY, c int, amount int, maybe int) WITH (parallel_workers = 0);
CREATE TABLE wide (id int, k int, v int) WITH (parallel_workers = 2);
CREATE TABLE wide2 (id int, k int) WITH (parallel_workers = 2);
CREATE TABLE sink (id int PRIMARY KEY, n int);
CREATE TABLE empty (id int);
INSERT INTO c SELECT i, 'c' || i % 7, md5(i::text) FROM generate_series(1, 100) i;
INSERT INTO o SELECT i, 1 + i * 7 % 90, i * 13 % 100, nullif(i % 10, 3) FROM generate_series(1, 1000) i;
INSERT INTO wide SELECT i, i % 50, i % 7 FROM generate_series(1, 4000) i;
INSERT INTO wide2 SELECT i, i % 50 FROM generate_series(1, 2000) i;
INSERT INTO sink SELECT i, 0 FROM generate_series(1, 20) i;
CREATE INDEX o_c ON o (c);
CREATE INDEX o_amount ON o (amount);
CREATE INDEX wide_id ON wide (id);

CREATE TABLE p (day int, n int) PARTITION BY RANGE (day);
CREATE TABLE p0 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (10) TO (20);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (20) TO (30);
CREATE INDEX ON p (n);
INSERT INTO p SELECT i % 30, i FROM generate_series(1, 300) i;
CREATE FUNCTION fifteen() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN 15; END';

CREATE EXTENSION postgres_fdw;
DO $$ BEGIN
  EXECUTE format('CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %L, port %L, dbname %L, async_capable %L)',
    current_setting('unix_socket_directories'), current_setting('port'), current_database(), 'true');
  EXECUTE format('CREATE USER MAPPING FOR CURRENT_USER SERVER self OPTIONS (user %L)', current_user);
END $$;
CREATE FOREIGN TABLE far_c (id int, country text) SERVER self OPTIONS (table_name 'c');
CREATE FOREIGN TABLE far_empty (id int) SERVER self OPTIONS (table_name 'empty');

CREATE TABLE watched (id int);
CREATE FUNCTION count_new() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM count(*) FROM fresh; RETURN NULL; END';
CREATE TRIGGER counting AFTER INSERT ON watched REFERENCING NEW TABLE AS fresh FOR EACH STATEMENT EXECUTE FUNCTION count_new();
CREATE TABLE custom (id int);
CREATE TABLE hidden AS SELECT generate_series(1, 5) AS id;
